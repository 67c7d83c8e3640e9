#include "server/core/tensors/datatype.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "binary tensors are copied as they are");

static const datatype datatypes[] = {
    {"BOOL", TARN_BOOL, TARN_UINT64, 0, 1},
    {"UINT8", TARN_UINT8, TARN_UINT64, 0, UINT8_MAX},
    {"UINT16", TARN_UINT16, TARN_UINT64, 0, UINT16_MAX},
    {"UINT32", TARN_UINT32, TARN_UINT64, 0, UINT32_MAX},
    {"UINT64", TARN_UINT64, TARN_UINT64, 0, UINT64_MAX},
    {"INT8", TARN_INT8, TARN_INT64, INT8_MIN, INT8_MAX},
    {"INT16", TARN_INT16, TARN_INT64, INT16_MIN, INT16_MAX},
    {"INT32", TARN_INT32, TARN_INT64, INT32_MIN, INT32_MAX},
    {"INT64", TARN_INT64, TARN_INT64, INT64_MIN, INT64_MAX},
    {"FP16", TARN_FLOAT16, TARN_FLOAT64},
    {"BF16", TARN_BFLOAT16, TARN_FLOAT64},
    {"FP32", TARN_FLOAT32, TARN_FLOAT64},
    {"FP64", TARN_FLOAT64, TARN_FLOAT64},
    {"BYTES", TARN_STRING},
};

const datatype *datatype_of(tarn_dtype type) {
    for (size_t i = 0; i < sizeof datatypes / sizeof *datatypes; i++)
        if (datatypes[i].type == type)
            return &datatypes[i];
    return NULL;
}

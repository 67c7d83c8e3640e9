#include "base/dtype.h"

#include <stdio.h>

static const struct {
    const char *name;
    int bits;
} types[DTYPE_COUNT] = {
    [TARN_UNDEFINED] = {"undefined", 0},
    [TARN_FLOAT32] = {"float32", 32},
    [TARN_UINT8] = {"uint8", 8},
    [TARN_INT8] = {"int8", 8},
    [TARN_UINT16] = {"uint16", 16},
    [TARN_INT16] = {"int16", 16},
    [TARN_INT32] = {"int32", 32},
    [TARN_INT64] = {"int64", 64},
    [TARN_STRING] = {"string", 8 * sizeof(tarn_string)},
    [TARN_BOOL] = {"bool", 8},
    [TARN_FLOAT16] = {"float16", 16},
    [TARN_FLOAT64] = {"float64", 64},
    [TARN_UINT32] = {"uint32", 32},
    [TARN_UINT64] = {"uint64", 64},
    [TARN_COMPLEX64] = {"complex64", 64},
    [TARN_COMPLEX128] = {"complex128", 128},
    [TARN_BFLOAT16] = {"bfloat16", 16},
    [TARN_FLOAT8E4M3FN] = {"float8e4m3fn", 8},
    [TARN_FLOAT8E4M3FNUZ] = {"float8e4m3fnuz", 8},
    [TARN_FLOAT8E5M2] = {"float8e5m2", 8},
    [TARN_FLOAT8E5M2FNUZ] = {"float8e5m2fnuz", 8},
    [TARN_UINT4] = {"uint4", 4},
    [TARN_INT4] = {"int4", 4},
    [TARN_FLOAT4E2M1] = {"float4e2m1", 4},
    [TARN_FLOAT8E8M0] = {"float8e8m0", 8},
    [TARN_UINT2] = {"uint2", 2},
    [TARN_INT2] = {"int2", 2},
    [TARN_FLOAT6E2M3] = {"float6e2m3", 6},
    [TARN_FLOAT6E3M2] = {"float6e3m2", 6},
};

static size_t row(tarn_dtype type) {
    return dtype_in(type, TYPES_ALL) ? type : TARN_UNDEFINED;
}

const char *tarn_dtype_name(tarn_dtype type) {
    return types[row(type)].name;
}

int dtype_bits(tarn_dtype type) {
    return types[row(type)].bits;
}

size_t tarn_dtype_size(tarn_dtype type) {
    return ((size_t)dtype_bits(type) + 7) / 8;
}

size_t dtype_alignment(tarn_dtype type) {
    bool pair = dtype_in(type, TYPE(STRING) | TYPE(COMPLEX64) | TYPE(COMPLEX128));
    return dtype_in(type, TYPES_ALL) ? tarn_dtype_size(type) / (pair ? 2 : 1) : 1;
}

type_set_text type_set_format(type_set set) {
    type_set_text result = {""};
    size_t used = 0;
    for (int type = 1; type < DTYPE_COUNT; type++) {
        if (dtype_in(type, set))
            used += (size_t)snprintf(result.text + used, sizeof result.text - used, "%s%s",
                                     used ? ", " : "", types[type].name);
    }
    return result;
}

/* Any bytes as a TensorProto, a SequenceProto and an OptionalProto. */
#include "harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    for (tarn_kind kind = TARN_TENSOR; kind <= TARN_OPTIONAL; kind++) {
        tarn_value *value;
        if (is_success(tarn_value_decode(kind, data, size, &value))) {
            read_value(value);
            tarn_value_free(value);
        }
    }
    return 0;
}

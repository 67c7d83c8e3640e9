#include "backends/cpu/indices.h"

tarn_status *check_indices(const tensor *indices, const shape *data, int first_axis, int depth) {
    int64_t count = tensor_count(indices);
    for (int k = 0; k < depth; k++) {
        int64_t length = data->dims[first_axis + k];
        for (int64_t i = k; i < count; i += depth) {
            int64_t index = index_value(indices, i);
            if (index < -length || index >= length)
                return fail(TARN_INVALID_ARGUMENT,
                            "index %" PRId64 " is out of range for axis %d of shape %s", index,
                            first_axis + k, shape_format(data).text);
        }
    }
    return NULL;
}

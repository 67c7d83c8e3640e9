/* Any bytes as a .npy file. */
#include "cli/formats/npy.h"
#include "cli/support/alloc.h"
#include "harness.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    file_bytes file = {memcpy(allocate(size + 1, 1), data, size), size};
    tarn_value *tensor;
    if (starts_with(file, NPY_MAGIC) && npy_decode(file, &tensor)) {
        read_value(tensor);
        tarn_value_free(tensor);
    }
    free(file.data);
    return 0;
}

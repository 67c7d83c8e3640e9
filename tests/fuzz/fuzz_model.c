/* Any bytes as a model, through loading, planning and a run. */
#include "harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    run_bounded(data, size, TARN_KERNELS_AUTO, NULL, 0);
    return 0;
}

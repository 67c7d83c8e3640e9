/* The choice between the CPU and a GPU. */
#include "runtime/session.h"

tarn_status *choose_device(tarn_session *s, const tarn_session_options *options) {
    const char *cause = "this build has no CUDA backend";
    if (options->device == TARN_DEVICE_CPU)
        return NULL;
    if (options->device == TARN_DEVICE_CUDA || options->no_fallback)
        return fail(TARN_DEVICE_ERROR, "cannot use CUDA: %s", cause);
    report_warning(&s->env.warner, "running on the CPU: %s", cause);
    return NULL;
}

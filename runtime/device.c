/* The choice between the CPU and a GPU. */
#include "runtime/device.h"

static tarn_status *stay_on_cpu(device_choice *d, const char *cause, region *memory) {
    if (!d->may_leave)
        return fail(TARN_DEVICE_ERROR, "cannot use %s: %s", gpu_driver.title, cause);
    d->off_gpu = region_text(memory, cause, strlen(cause));
    if (!d->off_gpu)
        return out_of_memory();
    report_warning(&d->warner, "running on the CPU: %s", cause);
    return NULL;
}

tarn_status *choose_device(device_choice *d, const tarn_session_options *options, region *memory) {
    if (options->device == TARN_DEVICE_CPU)
        return NULL;
    d->no_fallback = options->no_fallback;
    d->may_leave = options->device == TARN_DEVICE_AUTO && !options->no_fallback;
    d->warner = (warner){options->on_warning, options->user};
    tarn_status *unusable = gpu_driver.open();
    d->gpu = unusable ? NULL : &gpu_driver;
    tarn_status *status = unusable ? stay_on_cpu(d, tarn_status_message(unusable), memory) : NULL;
    tarn_status_free(unusable);
    return status;
}

tarn_status *device_fall_back(device_choice *d, const node *n, const char *reason) {
    if (d->no_fallback)
        return fail(TARN_UNSUPPORTED, "it would run on the CPU, and fallback is off: %s", reason);
    if (!atomic_exchange(&d->warned_of_fallback, true))
        report_warning(&d->warner,
                       "node \"%s\" (%s) runs on the CPU: %s; the plan shows any others that do",
                       n->name, n->label, reason);
    return NULL;
}

void device_leave_gpu(device_choice *d, tarn_status *cause) {
    if (!atomic_exchange(&d->off_gpu, "the GPU ran out of memory"))
        report_warning(&d->warner, "moving to the CPU: %s", tarn_status_message(cause));
    tarn_status_free(cause);
}

const char *device_dynamic_reason(const device_choice *d) {
    const char *off_gpu = d->off_gpu;
    return off_gpu  ? off_gpu
           : d->gpu ? "control flow, sequences and shapes that depend on data need the host"
                    : "";
}

/* libcudnn only forwards calls to other libraries, and ends the process if one that it needs is
 * missing. So those are loaded first, from its own folder. */
#include "backends/cuda/module/queue.h"

#include <cudnn.h>
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

cuda_result load_cudnn_parts(void) {
    static const char *const parts[] = {"graph", "heuristic", "engines_precompiled",
                                        "engines_runtime_compiled"};
    /* Probes take turns. */
    static char cause[PATH_MAX + 256];
    Dl_info front;
    if (!dladdr((void *)cudnnCreate, &front))
        return (cuda_result){TARN_DEVICE_ERROR, "cuDNN", "its folder cannot be found"};
    int folder = (int)(basename(front.dli_fname) - front.dli_fname);
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%.*slibcudnn_%s.so.%d", folder, front.dli_fname, parts[i],
                 CUDNN_MAJOR);
        if (!dlopen(path, RTLD_LAZY | RTLD_LOCAL)) {
            snprintf(cause, sizeof cause, "%s", dlerror());
            return (cuda_result){TARN_DEVICE_ERROR, "cuDNN is not wholly installed", cause};
        }
    }
    return (cuda_result){0};
}

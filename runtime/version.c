#include "backends/cpu/families.h"

#include <stdio.h>

static char description[128];

static void describe(void) {
    const kernel_family *family;
    const char *isa = "none: TARN_MAX_ISA is wrong";
    tarn_status_free(native_family(&family, &isa));
    snprintf(description, sizeof description, "%s oneDNN; instruction set %s",
             onednn_family.tables[0] ? "with" : "without", isa);
}

const char *tarn_version(void) {
    return TARN_VERSION;
}

const char *tarn_build_info(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, describe);
    return description;
}

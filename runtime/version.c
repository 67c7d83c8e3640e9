#include "backends/cpu/families.h"

#include <stdio.h>

static char description[512];

static void describe(void) {
    cpu_description cpu;
    char text[448] = "instruction set none: TARN_MAX_ISA is wrong";
    tarn_status *status = cpu_describe(&cpu);
    if (!status)
        cpu_format(&cpu, text, sizeof text);
    tarn_status_free(status);
    snprintf(description, sizeof description, "%s oneDNN; %s",
             onednn_family.tables[0] ? "with" : "without", text);
}

const char *tarn_version(void) {
    return TARN_VERSION;
}

const char *tarn_build_info(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, describe);
    return description;
}

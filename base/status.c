#define DEFINING_STATUS
#include "base/status.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct tarn_status {
    tarn_code code;
    const char *message;
};

static tarn_status no_memory = {TARN_OUT_OF_MEMORY, "out of memory"};
static tarn_status no_kernel = {TARN_UNSUPPORTED, "no kernel takes these types and attributes"};

tarn_status *out_of_memory(void) {
    return &no_memory;
}

tarn_status *declined(void) {
    return &no_kernel;
}

/* Messages quote names from the model, and end up on terminals. */
static void mask_control_characters(char *text) {
    for (unsigned char *c = (unsigned char *)text; *c; c++) {
        if (c[0] == 0xC2 && c[1] >= 0x80 && c[1] <= 0x9F)
            c[0] = c[1] = '?';
        else if (*c < 0x20 || *c == 0x7F)
            *c = '?';
    }
}

/* The formatted text, then ": " and `cause` if there is one. NULL without memory. */
__attribute__((format(printf, 3, 0))) static tarn_status *
compose(tarn_code code, const char *cause, const char *format, va_list arguments) {
    enum { LONGEST_PART = 8192 };
    char head[LONGEST_PART];
    if (vsnprintf(head, sizeof head, format, arguments) >= LONGEST_PART)
        memcpy(head + LONGEST_PART - 4, "...", 4);
    size_t size = strlen(head) + (cause ? strlen(cause) + 2 : 0) + 1;
    tarn_status *status = malloc(sizeof *status + size);
    if (!status)
        return NULL;
    char *message = (char *)(status + 1);
    snprintf(message, size, "%s%s%s", head, cause ? ": " : "", cause ? cause : "");
    mask_control_characters(message);
    *status = (tarn_status){code, message};
    return status;
}

tarn_status *fail(tarn_code code, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    tarn_status *status = compose(code, NULL, format, arguments);
    va_end(arguments);
    return status ? status : &no_memory;
}

tarn_status *status_prefix(tarn_status *status, const char *format, ...) {
    if (!status)
        return NULL;
    va_list arguments;
    va_start(arguments, format);
    tarn_status *longer = compose(status->code, status->message, format, arguments);
    va_end(arguments);
    if (!longer)
        return status;
    tarn_status_free(status);
    return longer;
}

void report_warning(const warner *to, const char *format, ...) {
    if (!to || !to->callback)
        return;
    va_list arguments;
    va_start(arguments, format);
    tarn_status *text = compose(TARN_OK, NULL, format, arguments);
    va_end(arguments);
    to->callback(to->user, text ? text->message : "a warning was lost for lack of memory");
    free(text);
}

tarn_code tarn_status_code(const tarn_status *status) {
    return status ? status->code : TARN_OK;
}

const char *tarn_status_message(const tarn_status *status) {
    return status ? status->message : "success";
}

void tarn_status_free(tarn_status *status) {
    if (status != &no_memory && status != &no_kernel)
        free(status);
}

#include "server/support/problem.h"

#include <stdarg.h>
#include <stdio.h>

void problem_set(problem *why, unsigned status, const char *pattern, ...) {
    va_list arguments;
    va_start(arguments, pattern);
    vsnprintf(why->message, sizeof why->message, pattern, arguments);
    va_end(arguments);
    why->status = status;
}

void problem_locate(problem *why, const char *kind, const char *name) {
    problem cause = *why;
    problem_set(why, cause.status, "%s \"%.100s\": %s", kind, name, cause.message);
}

static unsigned fault_of(tarn_code code) {
    switch (code) {
    case TARN_INVALID_ARGUMENT:
    case TARN_INVALID_MODEL: /* once it has loaded, this means shapes that it cannot take */
        return FAULT_INVALID;
    case TARN_LIMIT_EXCEEDED:
        return FAULT_TOO_LARGE;
    case TARN_UNSUPPORTED:
        return FAULT_UNSUPPORTED;
    case TARN_OUT_OF_MEMORY:
        return FAULT_UNAVAILABLE;
    case TARN_CANCELLED:
        return FAULT_TIMED_OUT;
    default:
        return FAULT_INTERNAL;
    }
}

bool succeeded(tarn_status *status, problem *why) {
    if (!status)
        return true;
    problem_set(why, fault_of(tarn_status_code(status)), "%s", tarn_status_message(status));
    tarn_status_free(status);
    return false;
}

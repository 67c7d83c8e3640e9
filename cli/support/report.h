/* Errors and notes. A function that fails records why and returns false; main() prints it. */
#ifndef TARN_CLI_SUPPORT_REPORT_H
#define TARN_CLI_SUPPORT_REPORT_H

#include <tarn/tarn.h>

#include "cli/support/alloc.h"

/* `return fail("...")` records the cause. Callers add what they know with fail_in(), which gives
 * "context: cause". */
#define fail(...) (set_failure(__VA_ARGS__), false)
#define fail_in(...) (prefix_failure(__VA_ARGS__), false)

PRINTF_LIKE(1) void set_failure(const char *pattern, ...);
PRINTF_LIKE(1) void prefix_failure(const char *pattern, ...);
const char *last_failure(void);

/* Each thread has its own, and calls this before it ends. */
void forget_failure(void);

/* Whether a library call succeeded. Otherwise it records the message and frees the status. */
static inline bool check(tarn_status *status) {
    if (!status)
        return true;
    set_failure("%s", tarn_status_message(status));
    tarn_status_free(status);
    return false;
}

/* Prints "tarn: ..." on stderr now. */
PRINTF_LIKE(1) void report(const char *pattern, ...);

#endif

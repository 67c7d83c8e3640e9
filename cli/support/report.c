#include "cli/support/report.h"

#include <stdlib.h>

#include "cli/support/progress.h"
#include "cli/support/text.h"

static _Thread_local char *failure;

void set_failure(const char *pattern, ...) {
    va_list arguments;
    va_start(arguments, pattern);
    char *text = format_list(pattern, arguments);
    va_end(arguments);
    free(failure);
    failure = text;
}

void prefix_failure(const char *pattern, ...) {
    va_list arguments;
    va_start(arguments, pattern);
    char *context = format_list(pattern, arguments);
    va_end(arguments);
    set_failure("%s: %s", context, last_failure());
    free(context);
}

const char *last_failure(void) {
    return failure ? failure : "";
}

void forget_failure(void) {
    free(failure);
    failure = NULL;
}

void report(const char *pattern, ...) {
    va_list arguments;
    va_start(arguments, pattern);
    char *text = format_list(pattern, arguments);
    va_end(arguments);
    progress_clear();
    fflush(stdout); /* keeps the order when both streams go to one file */
    print_line(stderr, "tarn: %s", text);
    free(text);
}

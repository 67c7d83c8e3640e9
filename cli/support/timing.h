/* The clock, and statistics of durations in nanoseconds. */
#ifndef TARN_CLI_SUPPORT_TIMING_H
#define TARN_CLI_SUPPORT_TIMING_H

#include <stddef.h>
#include <stdint.h>

#define NS_PER_SECOND UINT64_C(1000000000)

uint64_t now_ns(void);

void sort_durations(uint64_t *durations, size_t count);

/* The value below which `fraction` of at least one sorted duration lie, interpolated. */
double quantile(const uint64_t *sorted, size_t count, double fraction);

/* Such as "1.25 ms". Returned by value, for use inside a printf call. */
typedef struct duration_text {
    char text[32];
} duration_text;

duration_text show_duration(double ns);

#endif

#include "cli/support/timing.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

uint64_t now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

static int by_duration(const void *left, const void *right) {
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

void sort_durations(uint64_t *durations, size_t count) {
    qsort(durations, count, sizeof *durations, by_duration);
}

double quantile(const uint64_t *sorted, size_t count, double fraction) {
    double position = fraction * (double)(count - 1);
    size_t below = (size_t)position;
    uint64_t gap = below + 1 < count ? sorted[below + 1] - sorted[below] : 0;
    return (double)sorted[below] + (position - (double)below) * (double)gap;
}

duration_text show_duration(double ns) {
    duration_text shown;
    if (ns < 1e6)
        snprintf(shown.text, sizeof shown.text, "%.1f us", ns / 1e3);
    else if (ns < 1e9)
        snprintf(shown.text, sizeof shown.text, "%.2f ms", ns / 1e6);
    else
        snprintf(shown.text, sizeof shown.text, "%.2f s", ns / 1e9);
    return shown;
}

/* What is counted of models and their versions. */
#ifndef TARN_SERVER_CORE_STATISTICS_H
#define TARN_SERVER_CORE_STATISTICS_H

#include <jansson.h>
#include <pthread.h>

#include "server/support/problem.h"

typedef _Atomic uint64_t counter;

enum { HISTOGRAM_BOUNDS = 16, MAX_BATCH_SIZES = 64 };

extern const int64_t histogram_bounds_us[HISTOGRAM_BOUNDS];

typedef struct histogram {
    counter buckets[HISTOGRAM_BOUNDS + 1];
    counter total_us;
} histogram;

void histogram_add(histogram *h, int64_t duration_us);

typedef struct model_metrics {
    counter requests[FAULT_END];
    histogram request_time, queue_time, run_time;
} model_metrics;

typedef struct duration {
    counter count, total_us;
} duration;

static inline void duration_add(duration *d, int64_t us) {
    d->total_us += (uint64_t)us;
    d->count++;
}

/* Triton's figures. They outlast reloads of their version. */
typedef struct version_stats {
    struct version_stats *next;
    int64_t number;
    duration success, fail, queue, input, infer, output; /* the last four of successes alone */
    counter rows, runs, pending, last_ms;
    struct {
        _Atomic int64_t rows; /* 0 while the place is free */
        duration input, infer;
    } batches[MAX_BATCH_SIZES];
} version_stats;

/* Of one run that succeeded. */
void stats_add_run(version_stats *stats, int64_t rows, int64_t input_us, int64_t infer_us);

json_t *stats_describe(const version_stats *stats, const char *model);

/* A version's number, as the protocol spells it. */
json_t *json_version(int64_t number);

#endif

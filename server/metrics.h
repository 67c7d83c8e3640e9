/* Counters that any thread may add to, and their Prometheus text. */
#ifndef TARN_SERVER_METRICS_H
#define TARN_SERVER_METRICS_H

#include <stdatomic.h>

#include "buffer.h"
#include "server.h"

typedef _Atomic uint64_t counter;

enum { HISTOGRAM_BOUNDS = 16 };

typedef struct histogram {
    counter buckets[HISTOGRAM_BOUNDS + 1];
    counter total_us;
} histogram;

typedef struct status_counts {
    counter of[HTTP_STATUS_END];
} status_counts;

typedef struct model_metrics {
    status_counts requests;
    histogram request_time, queue_time, run_time;
} model_metrics;

void histogram_add(histogram *h, int64_t duration_us);

void metrics_write(server *s, buffer *out);

#endif

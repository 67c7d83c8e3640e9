#include "server/core/statistics.h"

#include <inttypes.h>
#include <stdatomic.h>

#include "server/support/json_out.h"

const int64_t histogram_bounds_us[HISTOGRAM_BOUNDS] = {
    100,   250,    500,    1000,   2500,    5000,    10000,   25000,
    50000, 100000, 250000, 500000, 1000000, 2500000, 5000000, 10000000};

void histogram_add(histogram *h, int64_t duration_us) {
    size_t bucket = 0;
    while (bucket < HISTOGRAM_BOUNDS && duration_us > histogram_bounds_us[bucket])
        bucket++;
    h->buckets[bucket]++;
    h->total_us += (uint64_t)duration_us;
}

void stats_add_run(version_stats *stats, int64_t rows, int64_t input_us, int64_t infer_us) {
    stats->runs++;
    for (size_t i = 0; i < MAX_BATCH_SIZES; i++) {
        int64_t known = 0;
        if (atomic_compare_exchange_strong(&stats->batches[i].rows, &known, rows) ||
            known == rows) {
            duration_add(&stats->batches[i].input, input_us);
            duration_add(&stats->batches[i].infer, infer_us);
            return;
        }
    }
}

json_t *json_version(int64_t number) {
    return json_sprintf("%" PRId64, number);
}

static json_t *describe(const duration *d) {
    return json_pack("{sI sI}", "count", (json_int_t)d->count, "ns",
                     (json_int_t)d->total_us * 1000);
}

json_t *stats_describe(const version_stats *s, const char *model) {
    json_t *batches = json_array();
    for (size_t i = 0; i < MAX_BATCH_SIZES && s->batches[i].rows; i++)
        batches = json_appended(
            batches, json_pack("{sI so so so}", "batch_size", (json_int_t)s->batches[i].rows,
                               "compute_input", describe(&s->batches[i].input), "compute_infer",
                               describe(&s->batches[i].infer), "compute_output",
                               describe(&(duration){s->batches[i].infer.count})));
    const duration none = {0};
    json_t *requests = json_pack("{so so so so so so so so}", "success", describe(&s->success),
                                 "fail", describe(&s->fail), "queue", describe(&s->queue),
                                 "compute_input", describe(&s->input), "compute_infer",
                                 describe(&s->infer), "compute_output", describe(&s->output),
                                 "cache_hit", describe(&none), "cache_miss", describe(&none));
    return json_pack("{ss so sI sI sI so so s[] s{}}", "name", model, "version",
                     json_version(s->number), "last_inference", (json_int_t)s->last_ms,
                     "inference_count", (json_int_t)s->rows, "execution_count", (json_int_t)s->runs,
                     "inference_stats", requests, "batch_stats", batches, "memory_usage",
                     "response_stats");
}

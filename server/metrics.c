#include "metrics.h"

#include <inttypes.h>

#include "state.h"

static const int64_t bounds_us[HISTOGRAM_BOUNDS] = {
    100,   250,    500,    1000,   2500,    5000,    10000,   25000,
    50000, 100000, 250000, 500000, 1000000, 2500000, 5000000, 10000000};

static const struct {
    const char *name, *help;
    size_t offset;
} histograms[] = {
    {"tarn_request_duration_seconds", "From a request's headers to its encoded answer.",
     offsetof(model_metrics, request_time)},
    {"tarn_queue_duration_seconds", "The wait for a worker.", offsetof(model_metrics, queue_time)},
    {"tarn_run_duration_seconds", "One run of the model, which may be a batch.",
     offsetof(model_metrics, run_time)},
};

void histogram_add(histogram *h, int64_t duration_us) {
    size_t bucket = 0;
    while (bucket < HISTOGRAM_BOUNDS && duration_us > bounds_us[bucket])
        bucket++;
    h->buckets[bucket]++;
    h->total_us += (uint64_t)duration_us;
}

static void begin_family(buffer *out, const char *name, const char *type, const char *help) {
    buffer_format(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

/* Leaves the labels open. A model's name is UTF-8 without control characters. */
static void begin_sample(buffer *out, const char *name, const char *suffix, const model_entry *m) {
    buffer_format(out, "%s%s{model=\"", name, suffix);
    for (const char *c = m->name; *c; c++) {
        if (*c == '"' || *c == '\\')
            buffer_add_text(out, "\\");
        buffer_add(out, c, 1);
    }
    buffer_add_text(out, "\"");
}

static void write_histogram(buffer *out, const char *name, const model_entry *m,
                            const histogram *h) {
    uint64_t count = 0;
    for (size_t i = 0; i <= HISTOGRAM_BOUNDS; i++) {
        count += h->buckets[i];
        begin_sample(out, name, "_bucket", m);
        if (i < HISTOGRAM_BOUNDS)
            buffer_format(out, ",le=\"%g\"} %" PRIu64 "\n", (double)bounds_us[i] / 1e6, count);
        else
            buffer_format(out, ",le=\"+Inf\"} %" PRIu64 "\n", count);
    }
    begin_sample(out, name, "_sum", m);
    buffer_format(out, "} %.6f\n", (double)h->total_us / 1e6);
    begin_sample(out, name, "_count", m);
    buffer_format(out, "} %" PRIu64 "\n", count);
}

static void write_models(buffer *out, const model_entry *models) {
    begin_family(out, "tarn_inference_requests_total", "counter", "Inference requests answered.");
    for (const model_entry *m = models; m; m = m->next) {
        for (unsigned code = 0; code < HTTP_STATUS_END; code++) {
            uint64_t count = m->metrics.requests.of[code];
            if (count || code == HTTP_OK) {
                begin_sample(out, "tarn_inference_requests_total", "", m);
                buffer_format(out, ",code=\"%u\"} %" PRIu64 "\n", code, count);
            }
        }
    }
    for (size_t i = 0; i < sizeof histograms / sizeof *histograms; i++) {
        begin_family(out, histograms[i].name, "histogram", histograms[i].help);
        for (const model_entry *m = models; m; m = m->next)
            write_histogram(out, histograms[i].name, m,
                            (const histogram *)((const char *)&m->metrics + histograms[i].offset));
    }
}

static void write_gauge(buffer *out, const char *name, const char *help, int value) {
    begin_family(out, name, "gauge", help);
    buffer_format(out, "%s %d\n", name, value);
}

void metrics_write(server *s, buffer *out) {
    write_gauge(out, "tarn_queue_depth", "Requests that wait for a worker.", s->queue.depth);
    write_gauge(out, "tarn_requests_in_flight", "Requests begun and not finished.", s->in_flight);
    begin_family(out, "tarn_http_responses_total", "counter", "Responses on all routes.");
    for (unsigned code = 0; code < HTTP_STATUS_END; code++) {
        uint64_t count = s->responses.of[code];
        if (count)
            buffer_format(out, "tarn_http_responses_total{code=\"%u\"} %" PRIu64 "\n", code, count);
    }
    pthread_mutex_lock(&s->repository.lock);
    write_models(out, s->repository.models);
    pthread_mutex_unlock(&s->repository.lock);
}

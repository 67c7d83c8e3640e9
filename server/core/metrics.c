#include "server/core/metrics.h"

#include <inttypes.h>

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

#define OF(field) offsetof(version_stats, field)

static const struct {
    const char *name, *type, *help;
    size_t offset;
} tritons[] = {
    {"nv_inference_request_success", "counter", "Requests that succeeded.", OF(success.count)},
    {"nv_inference_request_failure", "counter", "Requests that failed.", OF(fail.count)},
    {"nv_inference_count", "counter", "Rows inferred.", OF(rows)},
    {"nv_inference_exec_count", "counter", "Runs, each of which may be a batch.", OF(runs)},
    {"nv_inference_pending_request_count", "gauge", "Requests that wait for a worker.",
     OF(pending)},
    {"nv_inference_request_duration_us", "counter", "The time of requests that succeeded.",
     OF(success.total_us)},
    {"nv_inference_queue_duration_us", "counter", "Their wait for a worker.", OF(queue.total_us)},
    {"nv_inference_compute_input_duration_us", "counter", "Their decoding.", OF(input.total_us)},
    {"nv_inference_compute_infer_duration_us", "counter", "Their runs.", OF(infer.total_us)},
    {"nv_inference_compute_output_duration_us", "counter", "Their encoding.", OF(output.total_us)},
};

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
            buffer_format(out, ",le=\"%g\"} %" PRIu64 "\n", (double)histogram_bounds_us[i] / 1e6,
                          count);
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
        for (unsigned code = 0; code < FAULT_END; code++) {
            uint64_t count = m->metrics.requests[code];
            if (count || code == FAULT_NONE) {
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

static void write_versions(buffer *out, const model_entry *models) {
    for (size_t i = 0; i < sizeof tritons / sizeof *tritons; i++) {
        begin_family(out, tritons[i].name, tritons[i].type, tritons[i].help);
        for (const model_entry *m = models; m; m = m->next) {
            for (size_t k = 0; k < m->versions.count; k++) {
                const model_version *v = m->versions.items[k];
                if (!v->session)
                    continue;
                uint64_t value = *(const counter *)((const char *)v->stats + tritons[i].offset);
                begin_sample(out, tritons[i].name, "", m);
                buffer_format(out, ",version=\"%" PRId64 "\"} %" PRIu64 "\n", v->number, value);
            }
        }
    }
}

static void write_gauge(buffer *out, const char *name, const char *help, int64_t value) {
    begin_family(out, name, "gauge", help);
    buffer_format(out, "%s %" PRId64 "\n", name, value);
}

static void write_codes(buffer *out, const char *name, const char *help, const counter *counts,
                        unsigned end) {
    begin_family(out, name, "counter", help);
    for (unsigned code = 0; code < end; code++)
        if (counts[code])
            buffer_format(out, "%s{code=\"%u\"} %" PRIu64 "\n", name, code, (uint64_t)counts[code]);
}

void metrics_write(service *s, buffer *out) {
    write_gauge(out, "tarn_queue_depth", "Requests that wait for a worker.", s->queue.depth);
    write_gauge(out, "tarn_requests_in_flight", "Requests begun and not finished.", s->in_flight);
    write_gauge(out, "tarn_in_flight_bytes", "The memory that they hold.", (int64_t)s->budget.used);
    write_gauge(out, "tarn_connections", "Open connections.", s->connections);
    write_codes(out, "tarn_http_responses_total", "Responses on all routes.", s->http_responses,
                FAULT_END);
    write_codes(out, "tarn_grpc_responses_total", "Calls that were given a status.",
                s->grpc_responses, GRPC_CODES);
    pthread_mutex_lock(&s->repository.lock);
    write_models(out, s->repository.models);
    write_versions(out, s->repository.models);
    pthread_mutex_unlock(&s->repository.lock);
}

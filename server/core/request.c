#include "server/core/request.h"

#include "server/core/answers.h"
#include "server/core/metrics.h"
#include "server/support/clock.h"

/* Some tens of microseconds of work, which is about what it costs to hand it to another thread. */
enum { SMALL_BYTES = 1 << 20, SMALL_ELEMENTS_AS_TEXT = 1024 };

void request_init(request *r, service *s, const transport *t) {
    r->service = s;
    r->transport = t;
    r->start_us = now_us();
    r->deadline_us = r->start_us + (int64_t)s->config.request_ms * 1000;
    r->account.budget = &s->budget;
    r->body.account = r->reply.account = r->inference.account = &r->account;
    r->body.limit = s->config.max_body_bytes;
    r->reply.limit = s->config.max_response_bytes;
    s->in_flight++;
}

void request_free(request *r) {
    inference_free(&r->inference);
    buffer_clear(&r->body);
    buffer_clear(&r->reply);
    account_return(&r->account, r->account.held);
    r->service->in_flight--;
}

bool request_choose_model(request *r) {
    repository *models = &r->service->repository;
    return (r->model = repository_find(models, r->name, &r->failure)) &&
           (r->version = repository_acquire(models, r->model, r->version_name, &r->failure));
}

bool request_is_abandoned(request *r) {
    if (r->service->closed)
        problem_set(&r->failure, FAULT_UNAVAILABLE, "the server is stopping");
    else if (now_us() >= r->deadline_us)
        problem_set(&r->failure, FAULT_TIMED_OUT, "the request ran out of time");
    else if (r->transport->has_left(r))
        problem_set(&r->failure, FAULT_CANCELLED, "the client has left");
    return r->failure.status;
}

static void count_inference(const request *r, int64_t output_us) {
    int64_t total_us = now_us() - r->start_us;
    r->model->metrics.requests[r->failure.status ? r->failure.status : FAULT_NONE]++;
    histogram_add(&r->model->metrics.request_time, total_us);
    if (!r->version)
        return;
    version_stats *stats = r->version->stats;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    stats->last_ms = (uint64_t)(now.tv_sec * 1000 + now.tv_nsec / 1000000);
    duration_add(r->failure.status ? &stats->fail : &stats->success, total_us);
    if (r->failure.status)
        return;
    stats->rows += r->inference.rows ? (uint64_t)r->inference.rows : 1;
    duration_add(&stats->queue, r->queue_us);
    duration_add(&stats->input, r->input_us);
    duration_add(&stats->infer, r->infer_us);
    duration_add(&stats->output, output_us);
}

static void finish(request *r, int64_t output_us) {
    service *s = r->service;
    if (r->action == ACTION_INFER && r->model)
        count_inference(r, output_us);
    if (r->failure.status && !(asks_readiness(r->action) && r->failure.status == FAULT_INVALID))
        log_failure(&s->failures, r->transport->name, r->name, &r->failure);
    inference_free_tensors(&r->inference);
    version_release(r->version);
    buffer_clear(&r->body);
    if (r->failure.status)
        buffer_clear(&r->reply);
    account_return(&r->account, r->account.held - r->reply.charged - r->inference.id.size);
    if (r->failure.status)
        r->reply = (buffer){0}; /* an error is short, and must get out whatever memory is left */
    r->transport->finish(r);
    s->working--;
}

static void reply(task *t) {
    request *r = (request *)t;
    int64_t start = now_us();
    r->account.may_overdraw = true;
    if (!r->failure.status && inference_present(&r->inference, &r->failure))
        r->transport->encode(r, NULL);
    finish(r, now_us() - start);
}

static bool has_small_reply(const request *r) {
    size_t bytes = 0, elements = 0;
    for (size_t i = 0; i < r->inference.output_count; i++) {
        const tarn_value *tensor = output_tensor(r->inference.outputs[i].value);
        const wanted_output *wanted = &r->inference.wanted[i];
        if (wanted->as_json || wanted->classes || r->is_hard_to_encode)
            elements += tarn_tensor_count(tensor);
        bytes += memory_size(tensor);
    }
    return bytes <= SMALL_BYTES && elements <= SMALL_ELEMENTS_AS_TEXT;
}

void request_ran(request *r) {
    /* Replies go before new requests, since they give memory back. */
    if (r->failure.status || has_small_reply(r))
        reply(&r->task);
    else
        crew_add(&r->service->clerks, &r->task, reply, true);
}

static void answer(request *r) {
    /* Health checks must get through when the memory is all in use. */
    if (r->action != ACTION_INDEX && r->action != ACTION_STATISTICS &&
        r->action != ACTION_MODEL_CONFIG)
        r->reply.account = NULL;
    r->account.may_overdraw = true;
    if (r->action == ACTION_METRICS) {
        metrics_write(r->service, &r->reply);
        buffer_is_sound(&r->reply, "the response", &r->failure);
    } else {
        json_t *found = answer_request(r);
        if (found)
            r->transport->encode(r, found);
        json_decref(found);
    }
}

static void serve(task *t) {
    request *r = (request *)t;
    int64_t start = now_us();
    bool ok = !r->failure.status && r->transport->decode(r);
    buffer_clear(&r->body); /* a request may wait long, and need not hold its inputs twice */
    r->input_us = now_us() - start;
    if (ok && r->action != ACTION_INFER)
        answer(r);
    else if (ok && queue_add(&r->service->queue, r))
        return;
    finish(r, 0);
}

static void serve_after_waiting(task *t) {
    request *r = (request *)t;
    /* A load that was asked for is done, even if it outlasts the client's patience. */
    if (r->service->closed || (r->action == ACTION_INFER && now_us() - r->start_us > PATIENCE_US))
        request_is_abandoned(r);
    serve(t);
}

void request_start(request *r) {
    service *s = r->service;
    s->working++;
    if (s->closed)
        request_is_abandoned(r);
    if (!r->failure.status)
        buffer_is_sound(&r->body, "the body", &r->failure);
    bool is_slow = r->is_hard_to_decode || r->body.size > SMALL_BYTES || r->action == ACTION_INDEX;
    if (!r->failure.status && changes_models(r->action))
        crew_add(&s->loader, &r->task, serve_after_waiting, false);
    else if (!r->failure.status && is_slow)
        crew_add(&s->clerks, &r->task, serve_after_waiting, false);
    else
        serve(&r->task);
}

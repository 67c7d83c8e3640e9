#include "server/grpc/call.h"

#include <stdlib.h>
#include <string.h>

#include "server/core/guard.h"
#include "server/grpc/status.h"
#include "server/support/clock.h"
#include "server/support/compression.h"

enum {
    MAX_HEADER_BYTES = 32 << 10,
    /* Past this many, a stream's client is made to wait, so that it does not fill the queue. */
    MAX_OPEN_MESSAGES = 64,
    BYTES_OF_A_STREAM = 512, /* within nghttp2 */
};

bool call_open(call *c) {
    c->account.budget = &c->service->budget;
    c->backlog.account = &c->account;
    c->deadline_us = INT64_MAX;
    c->progress_us = now_us();
    return account_take(&c->account, sizeof *c + BYTES_OF_A_STREAM, &c->failure);
}

static void drop_input(call *c) {
    if (c->arriving)
        message_free(c->arriving);
    c->arriving = NULL;
    buffer_clear(&c->backlog);
}

void call_close(call *c) {
    drop_input(c);
    for (message *m = c->first, *next; m; m = next) {
        next = m->next;
        m->call = NULL;
        m->is_cancelled = true;
        if (m->is_back)
            message_free(m);
    }
    account_return(&c->account, c->account.held);
}

/* For what ends a call before the service has seen a message, which would log it. */
static void fail_call(call *c, const problem *why) {
    if (c->failure.status)
        return;
    c->failure = *why;
    log_failure(&c->service->failures, "gRPC", "", why);
}

#define FAIL(c, ...)                                                                               \
    do {                                                                                           \
        problem cause;                                                                             \
        problem_set(&cause, __VA_ARGS__);                                                          \
        fail_call(c, &cause);                                                                      \
    } while (0)

/* Up to eight digits and a unit. */
static void read_timeout(call *c, const char *text) {
    static const char units[] = "HMSmun";
    static const double microseconds[] = {3600e6, 60e6, 1e6, 1e3, 1, 1e-3};
    size_t digits = strspn(text, "0123456789");
    const char *unit = text[digits] ? strchr(units, text[digits]) : NULL;
    if (digits && digits <= 8 && unit && !text[digits + 1])
        c->deadline_us =
            c->progress_us + (int64_t)(strtod(text, NULL) * microseconds[unit - units]);
    else
        FAIL(c, FAULT_INVALID, "grpc-timeout is not a time");
}

void call_add_header(call *c, const char *name, const char *value) {
    problem why;
    encoding unused;
    if ((c->header_bytes += strlen(name) + strlen(value)) > MAX_HEADER_BYTES)
        FAIL(c, FAULT_TOO_LARGE, "the headers are over the limit of %d bytes", MAX_HEADER_BYTES);
    else if (strcmp(name, ":path") == 0)
        c->method = method_at(value);
    else if (strcmp(name, "content-type") == 0)
        c->is_grpc = strncmp(value, "application/grpc", strlen("application/grpc")) == 0;
    else if (strcmp(name, "authorization") == 0)
        c->has_token = bears_token(c->service, value);
    else if (strcmp(name, "grpc-timeout") == 0)
        read_timeout(c, value);
    else if (((strcmp(name, ":authority") == 0 || strcmp(name, "host") == 0) &&
              !check_host(c->service, value, &why)) ||
             (strcmp(name, "grpc-encoding") == 0 && !encoding_named(value, &unused, &why)))
        fail_call(c, &why);
}

static bool is_streamed(const call *c) {
    return c->method && c->method->is_streamed;
}

static bool has_room(const call *c) {
    return c->open_count < MAX_OPEN_MESSAGES && c->open_count < c->service->config.max_queue;
}

static void begin_message(call *c) {
    const unsigned char *p = c->prefix;
    size_t limit = c->service->config.max_body_bytes;
    c->bytes_to_come = (size_t)p[1] << 24 | (size_t)p[2] << 16 | (size_t)p[3] << 8 | p[4];
    if (p[0] > 1 || (c->has_had_message && !is_streamed(c)))
        FAIL(c, FAULT_INVALID, "the bytes are not those of %s",
             is_streamed(c) ? "messages" : "one message");
    else if (c->bytes_to_come > limit)
        FAIL(c, FAULT_TOO_LARGE, "the message is over the limit of %zu bytes", limit);
    else if (!(c->arriving = message_new(c->service, c->method, c->mailbox)))
        FAIL(c, FAULT_UNAVAILABLE, "out of memory");
    if (!c->arriving)
        return;
    request *r = &c->arriving->request;
    c->arriving->is_compressed = p[0];
    r->deadline_us = sooner(r->deadline_us, c->deadline_us);
    buffer_expect(&r->body, c->bytes_to_come);
}

static void start_message(call *c) {
    message *m = c->arriving;
    problem why;
    if (!account_take(&c->account, sizeof *m, &why)) {
        fail_call(c, &why);
        return;
    }
    c->arriving = NULL;
    c->prefix_size = 0;
    c->has_had_message = true;
    c->open_count++;
    m->call = c;
    /* The time for which a stream was idle must not count as its client not reading the reply. */
    if (!c->first)
        c->progress_us = now_us();
    c->last = *(c->first ? &c->last->next : &c->first) = m;
    message_start(m);
}

/* Returns how many bytes it took. */
static size_t take_in(call *c, const uint8_t *bytes, size_t size) {
    size_t at = 0;
    while (at < size && !c->failure.status && has_room(c)) {
        if (!c->arriving) {
            c->prefix[c->prefix_size++] = bytes[at++];
            if (c->prefix_size == PREFIX_BYTES)
                begin_message(c);
        } else {
            request *r = &c->arriving->request;
            size_t part = size - at < c->bytes_to_come ? size - at : c->bytes_to_come;
            if (!r->failure.status) {
                buffer_add(&r->body, bytes + at, part);
                if (!buffer_is_sound(&r->body, "the message", &r->failure))
                    buffer_clear(&r->body);
            }
            at += part;
            c->bytes_to_come -= part;
        }
        if (c->arriving && !c->bytes_to_come)
            start_message(c);
    }
    nghttp2_session_consume_stream(c->session, c->stream, at);
    return at;
}

void call_receive(call *c, const uint8_t *bytes, size_t size) {
    size_t taken = c->backlog.size ? 0 : take_in(c, bytes, size);
    if (!c->failure.status)
        buffer_add(&c->backlog, bytes + taken, size - taken);
    if (c->backlog.failure.status)
        fail_call(c, &c->backlog.failure);
}

static void retire_first(call *c) {
    message *m = c->first;
    c->first = m->next;
    c->open_count--;
    account_return(&c->account, sizeof *m);
    message_free(m);
}

static bool is_over(const call *c) {
    if (c->first)
        return false;
    return c->failure.status ||
           (is_streamed(c) ? c->has_ended && !c->backlog.size && !c->prefix_size
                           : c->has_had_message);
}

static bool has_reply(const call *c) {
    return c->first && c->first->is_back && !c->first->request.failure.status;
}

static ssize_t read_replies(nghttp2_session *session, int32_t stream, uint8_t *to, size_t room,
                            uint32_t *flags, nghttp2_data_source *source, void *user) {
    (void)user;
    call *c = source->ptr;
    size_t size = 0;
    while (size < room && has_reply(c)) {
        const buffer *reply = &c->first->request.reply;
        size_t left = reply->size - c->first->sent, part = left < room - size ? left : room - size;
        memcpy(to + size, reply->data + c->first->sent, part);
        size += part;
        c->progress_us = now_us();
        if ((c->first->sent += part) == reply->size)
            retire_first(c);
    }
    if (!is_over(c))
        return size ? (ssize_t)size : NGHTTP2_ERR_DEFERRED;
    *flags |= NGHTTP2_DATA_FLAG_EOF | NGHTTP2_DATA_FLAG_NO_END_STREAM;
    c->has_status_out = true;
    send_status(c->service, session, stream, &c->failure, false);
    return (ssize_t)size;
}

static void begin_replies(call *c) {
    c->has_headers_out = true;
    send_headers(c->session, c->stream, &(nghttp2_data_provider){{.ptr = c}, read_replies});
}

void call_begin(call *c) {
    problem why;
    c->has_begun = true;
    if (!check_action(c->service, c->method ? &c->method->action : NULL, c->has_token, &why))
        fail_call(c, &why);
    else if (!c->is_grpc)
        FAIL(c, FAULT_INVALID, "this port speaks gRPC alone");
    else if (!c->method)
        FAIL(c, FAULT_UNSUPPORTED, "Tarn has no such method");
    else if (is_streamed(c) && !c->failure.status)
        begin_replies(c);
}

static void read_backlog(call *c) {
    buffer *waiting = &c->backlog;
    size_t taken = take_in(c, (const uint8_t *)waiting->data, waiting->size);
    memmove(waiting->data, waiting->data + taken, waiting->size -= taken);
    if (!waiting->size)
        buffer_clear(waiting);
}

void call_advance(call *c) {
    if (c->has_status_out)
        return;
    if (c->backlog.size && has_room(c))
        read_backlog(c);
    if (c->has_ended && !c->backlog.size &&
        (c->prefix_size || !(c->has_had_message || is_streamed(c))))
        FAIL(c, FAULT_INVALID, "the call ends before its message does");
    while (c->first && c->first->is_back && !has_reply(c)) {
        c->failure = c->first->request.failure;
        retire_first(c);
    }
    if (c->failure.status)
        drop_input(c);
    if (!has_reply(c) && !is_over(c))
        return;
    if (c->has_headers_out) {
        nghttp2_session_resume_data(c->session, c->stream);
    } else if (has_reply(c)) {
        begin_replies(c);
    } else {
        c->has_status_out = true;
        send_status(c->service, c->session, c->stream, &c->failure, true);
    }
}

void call_check_time(call *c, int64_t now) {
    const server_config *config = &c->service->config;
    bool awaits_only_message = !is_streamed(c) && !c->has_had_message;
    if (!has_reply(c) && c->first)
        c->progress_us = now;
    if (has_reply(c) && now - c->progress_us > (int64_t)config->idle_seconds * 1000000)
        nghttp2_submit_rst_stream(c->session, NGHTTP2_FLAG_NONE, c->stream, NGHTTP2_CANCEL);
    else if (c->has_status_out || (c->first && !c->arriving))
        return;
    else if (now > (c->arriving ? c->arriving->request.deadline_us : c->deadline_us) ||
             (awaits_only_message && now - c->progress_us > (int64_t)config->request_ms * 1000))
        FAIL(c, FAULT_TIMED_OUT, "the request ran out of time");
    else if (c->service->draining && is_streamed(c) && !c->prefix_size && !c->backlog.size &&
             !c->failure.status)
        problem_set(&c->failure, FAULT_UNAVAILABLE, "the server is stopping");
}

bool call_keeps_connection(const call *c) {
    return c->first ? !c->first->is_back : is_streamed(c) && !c->prefix_size && !c->failure.status;
}

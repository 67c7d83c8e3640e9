/* Carries exchanges over libmicrohttpd: admission, bodies, responses, and the orderly stop. */
#include <errno.h>
#include <microhttpd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "clock.h"
#include "routes.h"

#define JSON_SIZE_HEADER "Inference-Header-Content-Length"

enum {
    CONNECTION_BYTES = 128 << 10, /* holds the headers, and sets how much is read at once */
    /* Most clients read no answer until they have sent everything. So the body of a refused
     * request is read and thrown away, unless it passes the limit by more than this. */
    DISCARDED_BYTES = 16 << 20,
    /* On stopping, open connections get this long to send a request that was on its way. */
    LINGER_US = 250000,
    POLL_US = 2000,
};

static const char *header(struct MHD_Connection *c, const char *name) {
    return MHD_lookup_connection_value(c, MHD_HEADER_KIND, name);
}

/* Leaves *size alone if the header is absent. */
static bool size_header(struct MHD_Connection *c, const char *name, size_t *size, problem *why) {
    const char *text = header(c, name);
    if (!text)
        return true;
    size_t digits = strspn(text, "0123456789");
    if (digits == 0 || digits > 18 || text[digits + strspn(text + digits, " \t")])
        return invalid(why, "%s is not a size", name);
    *size = strtoull(text, NULL, 10);
    return true;
}

/* The time that this takes depends on the guess alone. */
static bool bears_token(const char *authorization, const char *token) {
    static const char scheme[] = "Bearer ";
    if (!authorization || strncasecmp(authorization, scheme, strlen(scheme)) != 0)
        return false;
    const char *guess = authorization + strlen(scheme);
    size_t size = strlen(token);
    volatile size_t difference = strlen(guess) ^ size;
    for (size_t i = 0; guess[i]; i++)
        difference |= (unsigned char)(guess[i] ^ token[i % size]);
    return difference == 0;
}

static bool body_failure(exchange *x) {
    if (!x->body.too_large)
        return no_memory(&x->failure);
    return refuse(&x->failure, HTTP_TOO_LARGE, "the body is over the limit of %zu bytes",
                  x->body.limit);
}

/* Everything that the headers alone decide. */
static bool admit(const server_config *config, struct MHD_Connection *c, const char *method,
                  const char *path, size_t length, exchange *x) {
    problem *why = &x->failure;
    bool found = route_find(method, path, x);
    if (config->token && !(found && x->route->is_public) &&
        !bears_token(header(c, "Authorization"), config->token))
        return refuse(why, HTTP_UNAUTHORIZED, "a valid bearer token is needed");
    if (!found)
        return false;
    if (x->route->changes_models && !config->allow_load)
        return refuse(why, HTTP_FORBIDDEN, "load and unload are off; start with --allow-load");
    /* Any web page can make its visitor's browser post to loopback. */
    if (x->route->changes_models && header(c, "Origin"))
        return refuse(why, HTTP_FORBIDDEN, "web pages may not load or unload models");
    const char *encoding = header(c, "Content-Encoding");
    if (encoding && strcasecmp(encoding, "identity") != 0)
        return refuse(why, HTTP_WRONG_ENCODING, "compressed bodies are not supported");
    return size_header(c, JSON_SIZE_HEADER, &x->json_size, why) &&
           (buffer_reserve(&x->body, length) || body_failure(x));
}

static void write_failure(exchange *x) {
    free(x->reply.data);
    x->reply = (buffer){0};
    x->reply_json_size = 0;
    x->reply_type = NULL;
    buffer_add_text(&x->reply, "{\"error\":");
    buffer_add_json_text(&x->reply, x->failure.message);
    buffer_add_text(&x->reply, "}");
}

static void add_headers(const server *s, const exchange *x, struct MHD_Response *response) {
    const char *type = x->reply_type ? x->reply_type : "application/json";
    if (x->reply_json_size) {
        char size[24];
        snprintf(size, sizeof size, "%zu", x->reply_json_size);
        MHD_add_response_header(response, JSON_SIZE_HEADER, size);
        type = "application/octet-stream";
    }
    MHD_add_response_header(response, "Content-Type", type);
    MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    if (x->failure.status == HTTP_UNAUTHORIZED)
        MHD_add_response_header(response, "WWW-Authenticate", "Bearer");
    if (x->failure.status == HTTP_WRONG_METHOD)
        MHD_add_response_header(response, "Allow", x->route->method);
    if (s->draining)
        MHD_add_response_header(response, "Connection", "close");
}

static enum MHD_Result respond(server *s, struct MHD_Connection *c, exchange *x) {
    if (x->failure.status)
        write_failure(x);
    struct MHD_Response *response =
        x->reply.failed
            ? NULL
            : MHD_create_response_from_buffer(x->reply.size, x->reply.data, MHD_RESPMEM_MUST_FREE);
    if (!response)
        return MHD_NO;
    x->reply = (buffer){0};
    add_headers(s, x, response);
    unsigned status = x->failure.status ? x->failure.status : HTTP_OK;
    s->responses.of[status]++;
    enum MHD_Result result = MHD_queue_response(c, status, response);
    MHD_destroy_response(response);
    return result;
}

static enum MHD_Result begin(server *s, struct MHD_Connection *c, const char *method,
                             const char *path, void **state) {
    exchange *x = *state = calloc(1, sizeof *x);
    if (!x)
        return MHD_NO;
    s->in_flight++;
    x->start_us = now_us();
    x->deadline_us = x->start_us + (int64_t)s->config.request_ms * 1000;
    x->body.limit = s->config.max_body_bytes;
    x->json_size = SIZE_MAX;
    size_t length = 0;
    if (!size_header(c, "Content-Length", &length, &x->failure))
        return respond(s, c, x);
    if (!admit(&s->config, c, method, path, length, x) &&
        (header(c, "Expect") || length > x->body.limit + DISCARDED_BYTES))
        return respond(s, c, x);
    return MHD_YES;
}

/* libmicrohttpd cannot answer in the middle of a body, so past all patience it hangs up. */
static enum MHD_Result receive(exchange *x, const char *bytes, size_t size) {
    x->received += size;
    if (x->received > x->body.limit + DISCARDED_BYTES || now_us() > x->deadline_us)
        return MHD_NO;
    if (!x->failure.status) {
        buffer_add(&x->body, bytes, size);
        if (x->body.failed)
            body_failure(x);
    }
    return MHD_YES;
}

/* Called once for the headers, once for each piece of the body, and once at its end. */
static enum MHD_Result on_request(void *user, struct MHD_Connection *c, const char *path,
                                  const char *method, const char *protocol, const char *bytes,
                                  size_t *size, void **state) {
    (void)protocol;
    server *s = user;
    exchange *x = *state;
    if (!x)
        return begin(s, c, method, path, state);
    if (*size) {
        size_t piece = *size;
        *size = 0;
        return receive(x, bytes, piece);
    }
    if (!x->failure.status && x->route->answer(s, x) && x->reply.failed)
        (void)no_memory(&x->failure);
    return respond(s, c, x);
}

static void on_completed(void *user, struct MHD_Connection *c, void **state,
                         enum MHD_RequestTerminationCode reason) {
    (void)c, (void)reason;
    server *s = user;
    exchange *x = *state;
    if (!x)
        return;
    free(x->body.data);
    free(x->reply.data);
    free(x);
    *state = NULL;
    s->in_flight--;
}

static void on_connection(void *user, struct MHD_Connection *c, void **state,
                          enum MHD_ConnectionNotificationCode event) {
    (void)c, (void)state;
    server *s = user;
    s->connections += event == MHD_CONNECTION_NOTIFY_STARTED ? 1 : -1;
}

static size_t keep_escapes(void *user, struct MHD_Connection *c, char *text) {
    (void)user, (void)c;
    return strlen(text);
}

bool http_start(server *s, problem *why) {
    unsigned flags = MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC;
    /* clang-format off */
    s->daemon = MHD_start_daemon(flags, 0, NULL, NULL, on_request, s,
        MHD_OPTION_LISTEN_SOCKET, s->listener,
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)s->config.max_connections,
        MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)s->config.idle_seconds,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CONNECTION_BYTES,
        MHD_OPTION_NOTIFY_COMPLETED, on_completed, s,
        MHD_OPTION_NOTIFY_CONNECTION, on_connection, s,
        MHD_OPTION_UNESCAPE_CALLBACK, keep_escapes, NULL,
        MHD_OPTION_END);
    /* clang-format on */
    return s->daemon ||
           refuse(why, HTTP_INTERNAL_ERROR, "cannot start to serve: %s", strerror(errno));
}

void http_stop(server *s) {
    s->draining = true;
    MHD_quiesce_daemon(s->daemon);
    shutdown(s->listener, SHUT_RDWR); /* closing it must wait for the daemon's thread to end */
    queue_hurry(&s->queue);
    /* The second bound is for a client that will not read its answer. */
    int64_t linger_end = now_us() + LINGER_US;
    int64_t patience_end = linger_end + (int64_t)s->config.request_ms * 1000;
    while (s->connections > 0 && now_us() < (s->in_flight > 0 ? patience_end : linger_end))
        usleep(POLL_US);
    MHD_stop_daemon(s->daemon);
}

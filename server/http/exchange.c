#include "server/http/exchange.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>

#include "server/core/guard.h"
#include "server/http/codec.h"
#include "server/http/json_in.h"
#include "server/http/routes.h"
#include "server/support/json_out.h"

#define JSON_SIZE_HEADER "Inference-Header-Content-Length"

enum { SMALL_JSON_BYTES = 16 << 10 };

/* The repository's routes take an object, or nothing. */
static bool decode_question(request *r) {
    if (!r->body.size || (r->action != ACTION_INDEX && r->action != ACTION_LOAD))
        return true;
    json_t *root =
        json_parse_outline((tarn_string){r->body.data, r->body.size}, &r->account, &r->failure);
    r->only_ready = json_is_true(json_object_get(root, "ready"));
    r->has_overrides = json_object_size(json_object_get(root, "parameters"));
    json_decref(root);
    return !r->failure.status;
}

static bool decode(request *r) {
    const exchange *x = (exchange *)r;
    if ((r->action == ACTION_INFER && !request_choose_model(r)) ||
        (x->body_encoding && !buffer_inflate(&r->body, &r->failure)))
        return false;
    if (r->action != ACTION_INFER)
        return decode_question(r);
    return http_decode((tarn_string){r->body.size ? r->body.data : "", r->body.size},
                       x->json_size == SIZE_MAX ? r->body.size : x->json_size,
                       &r->version->signature, &r->inference, &r->failure);
}

static bool encode(request *r, json_t *answer) {
    exchange *x = (exchange *)r;
    if (answer) {
        buffer_add_json(&r->reply, json_incref(answer));
        return buffer_is_sound(&r->reply, "the response", &r->failure);
    }
    return http_encode(&r->inference, r->model->name, r->version->number, &r->reply,
                       &x->reply_json_size, &r->failure) &&
           (!x->reply_encoding ||
            buffer_deflate(&r->reply, x->reply_encoding, !x->reply_json_size, &r->failure));
}

/* libmicrohttpd neither watches nor closes a connection that is suspended. */
static bool has_left(request *r) {
    struct pollfd watched = {((exchange *)r)->socket, POLLRDHUP};
    return poll(&watched, 1, 0) > 0;
}

static void finish(request *r) {
    exchange *x = (exchange *)r;
    if (!x->is_suspended)
        return;
    int event = x->event; /* once it is resumed, the exchange may be freed */
    MHD_resume_connection(x->connection);
    eventfd_write(event, 1);
}

static const transport http_transport = {"HTTP", decode, encode, has_left, finish};

static const char *header(const exchange *x, const char *name) {
    return MHD_lookup_connection_value(x->connection, MHD_HEADER_KIND, name);
}

/* Leaves *size alone if the header is absent. */
static bool size_header(exchange *x, const char *name, size_t *size) {
    const char *text = header(x, name);
    if (!text)
        return true;
    size_t digits = strspn(text, "0123456789");
    if (digits == 0 || digits > 18 || text[digits + strspn(text + digits, " \t")])
        return invalid(&x->request.failure, "%s is not a size", name);
    *size = strtoull(text, NULL, 10);
    return true;
}

/* The first of those that weigh most in a list such as "gzip;q=0.5, deflate". */
static encoding preferred_encoding(const char *list) {
    encoding best = ENCODING_NONE;
    for (double most = 0; list && *(list += strspn(list, ", \t")); list += strcspn(list, ",")) {
        char name[16];
        snprintf(name, sizeof name, "%.*s", (int)strcspn(list, ",; \t"), list);
        const char *equals = memchr(list, '=', strcspn(list, ","));
        double weight = equals ? strtod(equals + 1, NULL) : 1;
        encoding named;
        if (encoding_named(name, &named, &(problem){0}) && weight > most) {
            most = weight;
            best = named;
        }
    }
    return best;
}

static bool admit(exchange *x, const char *method, const char *path, bool only_metrics) {
    request *r = &x->request;
    problem *why = &r->failure;
    if (!size_header(x, "Content-Length", &x->length) ||
        !check_host(r->service, header(x, "Host"), why) ||
        !check_origin(r->service, header(x, "Origin"), why))
        return false;
    bool found = route_find(method, path, r, &x->takes) &&
                 (!only_metrics || r->action == ACTION_METRICS ||
                  refuse(why, FAULT_NOT_FOUND, "this port has only /metrics"));
    if (!check_action(r->service, found ? &r->action : NULL,
                      bears_token(r->service, header(x, "Authorization")), why) ||
        !found)
        return false;
    /* Any web page can make its visitor's browser post to us. */
    if (changes_models(r->action) && header(x, "Origin"))
        return refuse(why, FAULT_FORBIDDEN, "web pages may not load or unload models");
    if (x->length > r->body.limit)
        return refuse(why, FAULT_TOO_LARGE, "the body is over the limit of %zu bytes",
                      r->body.limit);
    const char *coding = header(x, "Content-Encoding");
    return size_header(x, JSON_SIZE_HEADER, &x->json_size) &&
           (!coding || encoding_named(coding, &x->body_encoding, why));
}

void exchange_begin(exchange *x, service *s, const char *method, const char *path,
                    bool only_metrics) {
    request_init(&x->request, s, &http_transport);
    x->socket =
        MHD_get_connection_info(x->connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    x->json_size = SIZE_MAX;
    if (!admit(x, method, path, only_metrics))
        return;
    buffer_expect(&x->request.body, x->length);
    if (x->request.action == ACTION_INFER)
        x->reply_encoding = preferred_encoding(header(x, "Accept-Encoding"));
}

void exchange_start(exchange *x) {
    request *r = &x->request;
    r->is_hard_to_decode =
        x->body_encoding || (r->body.size > SMALL_JSON_BYTES && x->json_size > SMALL_JSON_BYTES);
    r->is_hard_to_encode = x->reply_encoding;
    x->is_started = true;
    /* One that has failed comes back at once. */
    if ((x->is_suspended = !r->failure.status))
        MHD_suspend_connection(x->connection);
    request_start(r);
}

static void add_headers(const exchange *x, struct MHD_Response *response) {
    const request *r = &x->request;
    unsigned failure = r->failure.status;
    const char *type = r->action == ACTION_METRICS && !failure
                           ? "text/plain; version=0.0.4; charset=utf-8"
                           : "application/json";
    if (x->reply_json_size && !failure) {
        char size[24];
        snprintf(size, sizeof size, "%zu", x->reply_json_size);
        MHD_add_response_header(response, JSON_SIZE_HEADER, size);
        type = "application/octet-stream";
    }
    MHD_add_response_header(response, "Content-Type", type);
    MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    if (x->reply_encoding && !failure)
        MHD_add_response_header(response, "Content-Encoding", encoding_name(x->reply_encoding));
    if (failure == FAULT_UNAUTHORIZED)
        MHD_add_response_header(response, "WWW-Authenticate", "Bearer");
    if (failure == FAULT_WRONG_METHOD)
        MHD_add_response_header(response, "Allow", x->takes);
    if (failure == FAULT_UNAVAILABLE)
        MHD_add_response_header(response, "Retry-After", "1");
    if (r->service->draining)
        MHD_add_response_header(response, "Connection", "close");
}

enum MHD_Result exchange_respond(exchange *x) {
    request *r = &x->request;
    if (r->failure.status)
        buffer_add_json(&r->reply, json_pack("{so}", "error", json_message(r->failure.message)));
    /* The reply is paid for, and so kept, until it has been sent. */
    struct MHD_Response *response =
        r->reply.failure.status
            ? NULL
            : MHD_create_response_from_buffer(r->reply.size, r->reply.data, MHD_RESPMEM_PERSISTENT);
    if (!response)
        return MHD_NO;
    add_headers(x, response);
    unsigned status = r->failure.status ? r->failure.status : FAULT_NONE;
    r->service->http_responses[status]++;
    enum MHD_Result result = MHD_queue_response(x->connection, status, response);
    MHD_destroy_response(response);
    return result;
}

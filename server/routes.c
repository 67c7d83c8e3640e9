#include "routes.h"

#include <microhttpd.h>
#include <stdlib.h>
#include <string.h>

#include "clock.h"
#include "json_in.h"

static bool describe_server(server *s, exchange *x) {
    (void)s;
    buffer_format(&x->reply,
                  "{\"name\":\"tarn\",\"version\":\"%s\","
                  "\"extensions\":[\"binary_tensor_data\",\"model_repository\"]}",
                  tarn_version());
    return true;
}

static bool server_live(server *s, exchange *x) {
    (void)s;
    buffer_add_text(&x->reply, "{\"live\":true}");
    return true;
}

/* The protocol spells "not ready" as a 4xx status. This route needs no token, so it names no
 * model. */
static bool server_ready(server *s, exchange *x) {
    if (s->draining)
        return invalid(&x->failure, "the server is stopping");
    if (!repository_ready(&s->repository, &x->failure))
        return invalid(&x->failure, "a model is not ready; see /v2/repository/index");
    buffer_add_text(&x->reply, "{\"ready\":true}");
    return true;
}

static model_version *acquire(server *s, exchange *x, model_entry **m) {
    *m = repository_find(&s->repository, x->name, &x->failure);
    const char *version = *x->version ? x->version : NULL;
    return *m ? repository_acquire(&s->repository, *m, version, &x->failure) : NULL;
}

static bool model_ready(server *s, exchange *x) {
    model_entry *m;
    model_version *v = acquire(s, x, &m);
    if (!v) {
        if (x->failure.status == HTTP_UNAVAILABLE)
            x->failure.status = HTTP_BAD_REQUEST;
        return false;
    }
    version_release(v);
    buffer_add_text(&x->reply, "{\"name\":");
    buffer_add_json_text(&x->reply, m->name);
    buffer_add_text(&x->reply, ",\"ready\":true}");
    return true;
}

static bool describe_model(server *s, exchange *x) {
    model_entry *m;
    model_version *v = acquire(s, x, &m);
    if (!v)
        return false;
    const tarn_model_info *info = tarn_session_info(v->session);
    buffer *out = &x->reply;
    buffer_add_text(out, "{\"name\":");
    buffer_add_json_text(out, m->name);
    buffer_add_text(out, ",\"versions\":");
    repository_write_versions(&s->repository, m, out);
    buffer_add_text(out, ",\"platform\":\"onnx_onnxv1\",\"inputs\":");
    encode_ports(info->inputs, info->input_count, out);
    buffer_add_text(out, ",\"outputs\":");
    encode_ports(info->outputs, info->output_count, out);
    buffer_add_text(out, "}");
    version_release(v);
    return true;
}

static bool infer_with(server *s, exchange *x, model_entry *m, model_version *v) {
    inference request;
    size_t json_size = x->json_size == SIZE_MAX ? x->body.size : x->json_size;
    bool ok = inference_decode(x->body.data, x->body.size, json_size, tarn_session_info(v->session),
                               &request, &x->failure);
    free(x->body.data); /* a request may wait long, and need not hold its inputs twice */
    x->body = (buffer){0};
    job j = {
        .version = v, .metrics = &m->metrics, .request = &request, .deadline_us = x->deadline_us};
    x->reply.limit = s->config.max_response_bytes;
    ok =
        ok && queue_run(&s->queue, &j, &x->failure) &&
        inference_encode(&request, m->name, v->number, &x->reply, &x->reply_json_size, &x->failure);
    inference_free(&request);
    return ok;
}

static bool infer(server *s, exchange *x) {
    model_entry *m;
    model_version *v = acquire(s, x, &m);
    bool ok = v && infer_with(s, x, m, v);
    version_release(v);
    if (m) {
        m->metrics.requests.of[ok ? HTTP_OK : x->failure.status]++;
        histogram_add(&m->metrics.request_time, now_us() - x->start_us);
    }
    return ok;
}

/* The repository's routes take an object, or nothing. */
static json_t *optional_object(exchange *x) {
    return x->body.size ? json_parse_object(x->body.data, x->body.size, &x->failure)
                        : json_parse_object("{}", 2, &x->failure);
}

static bool list_models(server *s, exchange *x) {
    json_t *root = optional_object(x);
    bool ok = root && repository_scan(&s->repository, &x->failure);
    if (ok)
        repository_write_index(&s->repository, json_is_true(json_object_get(root, "ready")),
                               &x->reply);
    json_decref(root);
    return ok;
}

static bool load_model(server *s, exchange *x) {
    json_t *root = optional_object(x);
    if (!root)
        return false;
    size_t parameters = json_object_size(json_object_get(root, "parameters"));
    json_decref(root);
    if (parameters)
        return invalid(&x->failure, "a load takes no config or files: it reads the repository");
    buffer_add_text(&x->reply, "{}");
    return repository_load(&s->repository, x->name, &x->failure);
}

static bool unload_model(server *s, exchange *x) {
    buffer_add_text(&x->reply, "{}");
    return repository_unload(&s->repository, x->name, &x->failure);
}

static bool show_metrics(server *s, exchange *x) {
    x->reply_type = "text/plain; version=0.0.4; charset=utf-8";
    metrics_write(s, &x->reply);
    return true;
}

static const route routes[] = {
    {"POST", "/v2/models/N/infer", infer},
    {"POST", "/v2/models/N/versions/V/infer", infer},
    {"GET", "/v2", describe_server},
    {"GET", "/v2/health/live", server_live, .is_public = true},
    {"GET", "/v2/health/ready", server_ready, .is_public = true},
    {"GET", "/v2/models/N", describe_model},
    {"GET", "/v2/models/N/versions/V", describe_model},
    {"GET", "/v2/models/N/ready", model_ready},
    {"GET", "/v2/models/N/versions/V/ready", model_ready},
    {"POST", "/v2/repository/index", list_models},
    {"POST", "/v2/repository/models/N/load", load_model, .changes_models = true},
    {"POST", "/v2/repository/models/N/unload", unload_model, .changes_models = true},
    {"GET", "/metrics", show_metrics},
};

/* Decoding comes after splitting, so that %2F and %00 cannot change which route is meant. */
static bool capture(const char *part, size_t size, char decoded[NAME_MAX + 1]) {
    char text[3 * NAME_MAX + 1];
    if (size == 0 || size >= sizeof text)
        return false;
    *(char *)mempcpy(text, part, size) = '\0';
    size = MHD_http_unescape(text);
    if (size > NAME_MAX || strlen(text) != size)
        return false;
    memcpy(decoded, text, size + 1);
    return true;
}

static bool matches(const char *pattern, const char *path, exchange *x) {
    *x->name = *x->version = '\0';
    for (; *pattern; pattern++) {
        if (*pattern == 'N' || *pattern == 'V') {
            size_t size = strcspn(path, "/");
            if (!capture(path, size, *pattern == 'N' ? x->name : x->version))
                return false;
            path += size;
        } else if (*path++ != *pattern) {
            return false;
        }
    }
    return !*path || strcmp(path, "/") == 0;
}

bool route_find(const char *method, const char *path, exchange *x) {
    if (strcmp(method, "HEAD") == 0)
        method = "GET";
    for (size_t i = 0; i < sizeof routes / sizeof *routes; i++) {
        if (matches(routes[i].pattern, path, x)) {
            x->route = &routes[i];
            return strcmp(method, x->route->method) == 0 ||
                   refuse(&x->failure, HTTP_WRONG_METHOD, "this route takes %s", x->route->method);
        }
    }
    return refuse(&x->failure, HTTP_NOT_FOUND, "there is no route %.200s", path);
}

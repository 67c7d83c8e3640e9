#include "server/core/version.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct opening {
    const version_source *source;
    model_version *version;
} opening;

/* The library's words, unless they may name a file: external data, or the CUDA module. */
static const char *public_reason(const tarn_status *status) {
    const char *message = tarn_status_message(status);
    if (tarn_status_code(status) == TARN_DEVICE_ERROR)
        return "the device cannot be used";
    return strstr(message, "external data \"") ? "its external data cannot be used" : message;
}

static void diagnose(const opening *o, const char *cause) {
    if (strncmp(cause, MODEL_FILE ": ", strlen(MODEL_FILE ": ")) == 0)
        cause += strlen(MODEL_FILE ": ");
    snprintf(o->version->diagnosis, DIAGNOSIS_BYTES, "%s: %s", o->source->path, cause);
}

/* Instances divide the CPUs, unless the flags have done so. */
static void share_cpus(const version_source *source, model_version *v) {
    const server_config *server = source->server;
    int asked = config_instances(source->config), cpus = server->session.threads;
    int most = server->models_share_cpus && asked ? cpus : server->workers;
    v->schedule.instances = asked && asked < most ? asked : most;
    v->threads = server->models_share_cpus ? cpus / v->schedule.instances : cpus;
}

static bool configure(const version_source *source, model_version *v) {
    const server_config *server = source->server;
    if (!signature_of(tarn_session_info(v->session), &v->signature, &v->failure) ||
        !config_shape_ports(source->config, &v->signature, &v->failure) ||
        !config_warm_up(source->config, &v->signature, v->session, server->max_in_flight_bytes,
                        server->request_ms, &v->failure))
        return false;
    v->schedule.max_batch = server->max_batch;
    v->schedule.batch_wait_us = server->batch_wait_us;
    config_schedule(source->config, &v->signature, &v->schedule);
    bool on_gpu = server->session.device == TARN_DEVICE_CUDA;
    config_note_device(source->config, on_gpu);
    v->config = config_describe(source->config, source->model, &v->signature, &v->schedule, on_gpu);
    return v->config || no_memory(&v->failure);
}

static void *open_session(void *argument) {
    const opening *o = argument;
    model_version *v = o->version;
    tarn_session_options options = o->source->server->session;
    /* Errors go to clients, so they get the name that every repository uses, not the path. */
    options.name = MODEL_FILE;
    options.threads = v->threads;
    tarn_status *status = tarn_session_open(o->source->path, &options, &v->session);
    if (status) {
        problem_set(&v->failure, FAULT_INVALID, "%s", public_reason(status));
        diagnose(o, tarn_status_message(status));
        tarn_status_free(status);
    } else if (!configure(o->source, v)) {
        diagnose(o, v->failure.message);
        tarn_session_free(v->session);
        v->session = NULL;
    }
    return NULL;
}

model_version *version_open(const version_source *source) {
    model_version *v = calloc(1, sizeof *v);
    if (!v)
        return NULL;
    v->references = 1;
    v->number = source->number;
    share_cpus(source, v);
    /* Loading starts an OpenMP team, which lasts as long as its thread. While there are more such
     * threads than cores, even idle ones, libgomp makes the workers' teams sleep between steps. */
    opening o = {source, v};
    pthread_t thread;
    if (pthread_create(&thread, NULL, open_session, &o) == 0)
        pthread_join(thread, NULL);
    else
        open_session(&o);
    return v;
}

const char *version_trouble(const model_version *v) {
    if (!v->session)
        return v->failure.message;
    tarn_status *status = tarn_session_health(v->session);
    const char *trouble = status ? "the device is lost; the server must be restarted" : NULL;
    tarn_status_free(status);
    return trouble;
}

model_version *version_retain(model_version *v) {
    v->references++;
    return v;
}

void version_release(model_version *v) {
    if (!v || --v->references > 0)
        return;
    signature_free(&v->signature);
    json_decref(v->config);
    tarn_session_free(v->session);
    free(v);
}

int64_t version_number(const char *text) {
    size_t digits = strspn(text, "0123456789");
    if (digits == 0 || digits > 18 || text[digits] || (text[0] == '0' && digits > 1))
        return -1;
    return strtoll(text, NULL, 10);
}

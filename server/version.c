#include "version.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "buffer.h"
#include "datatype.h"

static bool check_ports(const tarn_port *const *ports, size_t count, const char *kind,
                        model_version *v) {
    for (size_t i = 0; i < count && !ports[i]->has_default; i++) {
        const tarn_port *port = ports[i];
        bool scores = port->kind == TARN_MAP_ROWS && !strcmp(kind, "output");
        if ((port->kind != TARN_TENSOR && !scores) || !datatype_of(port->type))
            return invalid(&v->failure, "%s \"%.100s\" is not a tensor of a protocol datatype",
                           kind, port->name);
        if (!is_utf8(port->name))
            return invalid(&v->failure, "the name of %s %zu is not UTF-8", kind, i);
        v->batchable &= scores || (port->rank > 0 && port->dims[0] < 0);
    }
    return true;
}

typedef struct opening {
    const char *path;
    const tarn_session_options *options;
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
    size_t name = strlen(o->options->name);
    if (!strncmp(cause, o->options->name, name) && cause[name] == ':')
        cause += name + strlen(": ");
    snprintf(o->version->diagnosis, DIAGNOSIS_BYTES, "%s: %s", o->path, cause);
}

static void *open_session(void *argument) {
    const opening *o = argument;
    model_version *v = o->version;
    tarn_status *status = tarn_session_open(o->path, o->options, &v->session);
    if (status) {
        problem_set(&v->failure, HTTP_BAD_REQUEST, "%s", public_reason(status));
        diagnose(o, tarn_status_message(status));
        tarn_status_free(status);
        return NULL;
    }
    const tarn_model_info *info = tarn_session_info(v->session);
    v->batchable = true;
    if (!check_ports(info->inputs, info->input_count, "input", v) ||
        !check_ports(info->outputs, info->output_count, "output", v)) {
        diagnose(o, v->failure.message);
        tarn_session_free(v->session);
        v->session = NULL;
    }
    return NULL;
}

model_version *version_open(const char *path, int64_t number, const tarn_session_options *options) {
    model_version *v = calloc(1, sizeof *v);
    if (!v)
        return NULL;
    v->references = 1;
    v->number = number;
    /* Errors go to clients, so they get the name that every repository uses, not the path. */
    tarn_session_options named = *options;
    named.name = "model.onnx";
    /* Loading starts an OpenMP team, which lasts as long as its thread. While there are more such
     * threads than cores, even idle ones, libgomp makes the workers' teams sleep between steps. */
    opening o = {path, &named, v};
    pthread_t thread;
    if (pthread_create(&thread, NULL, open_session, &o) == 0)
        pthread_join(thread, NULL);
    else
        open_session(&o);
    return v;
}

model_version *version_retain(model_version *v) {
    v->references++;
    return v;
}

void version_release(model_version *v) {
    if (!v || --v->references > 0)
        return;
    tarn_session_free(v->session);
    free(v);
}

int64_t version_number(const char *text) {
    size_t digits = strspn(text, "0123456789");
    if (digits == 0 || digits > 18 || text[digits] || (text[0] == '0' && digits > 1))
        return -1;
    return strtoll(text, NULL, 10);
}

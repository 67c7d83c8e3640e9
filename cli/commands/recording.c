#include "cli/commands/recording.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cli/support/progress.h"
#include "cli/support/report.h"
#include "cli/support/values.h"
#include "cli/testing/difference.h"

/* The place at which a name was last made; NULL if it was not. */
static const json_t *latest(const recording *r, const char *name) {
    const json_t *places = json_object_get(r->places, name);
    return json_array_get(places, json_array_size(places) - 1);
}

static size_t store(recording *r, const tarn_value *value) {
    static const char padding[8];
    size_t bytes = tarn_tensor_count(value) * tarn_dtype_size(tarn_value_dtype(value)),
           offset = r->size;
    r->size += fwrite(tarn_tensor_data(value), 1, bytes, r->file);
    r->size += fwrite(padding, 1, sizeof padding - bytes % sizeof padding, r->file);
    return offset;
}

static void trace_rounding(const recording *r, const tarn_node_info *n, recorded_tensor *t) {
    t->rtol = usual_rtol(t->type);
    t->is_quantised = strstr(n->op, "Quantize") || strstr(n->op, "QLinear");
    for (size_t i = 0; i < n->input_count; i++)
        t->rtol = fmax(t->rtol, usual_rtol(tarn_value_dtype(n->inputs[i].value)));
    for (size_t i = 0; i < t->source_count; i++) {
        t->rtol = fmax(t->rtol, r->tensors[t->sources[i]].rtol);
        t->is_quantised |= r->tensors[t->sources[i]].is_quantised;
    }
}

static void add_tensor(recording *r, const tarn_node_info *n, const tarn_binding *output) {
    const tarn_value *value = output->value;
    recorded_tensor t = {format("%s", output->name),
                         format("%s", n->node),
                         format("%s", n->op),
                         .type = tarn_value_dtype(value),
                         .rank = tarn_tensor_rank(value),
                         .offset = store(r, value)};
    t.dims = allocate(t.rank, sizeof *t.dims);
    memcpy(t.dims, tarn_tensor_dims(value), t.rank * sizeof *t.dims);
    t.sources = allocate(n->input_count, sizeof *t.sources);
    for (size_t i = 0; i < n->input_count; i++)
        if (latest(r, n->inputs[i].name))
            t.sources[t.source_count++] = (size_t)json_integer_value(latest(r, n->inputs[i].name));
    trace_rounding(r, n, &t);
    if (t.source_count && (!strcmp(n->op, "Relu") || !strcmp(n->op, "Clip")))
        r->tensors[t.sources[0]].activated = r->count;
    /* A name may be any bytes. */
    if (!json_object_get(r->places, t.name))
        json_object_set_new_nocheck(r->places, t.name, json_array());
    t.turn = json_array_size(json_object_get(r->places, t.name));
    json_array_append_new(json_object_get(r->places, t.name), json_integer((json_int_t)r->count));
    r->tensors = grow(r->tensors, r->count, sizeof *r->tensors);
    r->tensors[r->count++] = t;
}

/* A quantiser keeps the name for the tensor before rounding, and may leave out a Relu after it. */
static void follow_quantisation(recording *r, const tarn_node_info *n) {
    const json_t *place = latest(r, n->inputs[0].name);
    if (place && strcmp(n->op, "QuantizeLinear") == 0)
        json_object_set_new_nocheck(r->originals, n->outputs[0].name, json_copy((json_t *)place));
    place = json_object_get(r->originals, n->inputs[0].name);
    if (place && strcmp(n->op, "DequantizeLinear") == 0) {
        recorded_tensor *original = &r->tensors[json_integer_value(place)];
        original->type = r->tensors[r->count - 1].type;
        original->offset = r->tensors[r->count - 1].offset;
        original->is_quantised = true;
    }
}

static void note_scalars(recording *r, const tarn_node_info *n) {
    double number;
    for (const tarn_binding *in = n->inputs; in < n->inputs + n->input_count; in++)
        if (holds_real_numbers(in->value) && tarn_tensor_count(in->value) == 1 &&
            read_numbers(in->value, 0, 1, &number))
            json_object_set_new_nocheck(r->scalars, in->name, json_real(number));
}

static bool find_scalar(const recording *r, const char *stem, const char *suffix, double *number) {
    char *name = format("%s%s", stem, suffix);
    const json_t *found = json_object_get(r->scalars, name);
    free(name);
    *number = json_real_value(found);
    return found;
}

/* ONNX Runtime's quantiser has QLinearConv and its like make X_quantized, by X_scale and
 * X_zero_point. That is recorded as X, unless the model has made X itself. */
static bool add_dequantised(recording *r, const tarn_node_info *n, const tarn_binding *output) {
    const char *suffix = strrchr(output->name, '_');
    if (!suffix || strcmp(suffix, "_quantized") != 0)
        return false;
    char *stem = format("%.*s", (int)(suffix - output->name), output->name);
    double scale, zero;
    tarn_value *real = NULL;
    bool ok = !latest(r, stem) && find_scalar(r, stem, "_scale", &scale) &&
              find_scalar(r, stem, "_zero_point", &zero) &&
              convert_tensor(output->value, TARN_FLOAT32, &real);
    if (ok) {
        float *numbers = tarn_tensor_data(real);
        for (size_t i = 0, count = tarn_tensor_count(real); i < count; i++)
            numbers[i] = (float)((numbers[i] - zero) * scale);
        add_tensor(r, n, &(tarn_binding){stem, real});
        r->tensors[r->count - 1].is_dequantised = true;
        json_object_set_nocheck(r->places, output->name, json_object_get(r->places, stem));
    }
    tarn_value_free(real);
    free(stem);
    return ok;
}

static void record_node(void *user, const tarn_node_info *n) {
    recording *r = user;
    if (r->originals)
        note_scalars(r, n);
    for (size_t i = 0; i < n->output_count; i++)
        if (holds_real_numbers(n->outputs[i].value) &&
            !(r->originals && add_dequantised(r, n, &n->outputs[i])))
            add_tensor(r, n, &n->outputs[i]);
    if (r->originals && n->input_count && n->output_count)
        follow_quantisation(r, n);
    progress_advance();
}

static bool cannot_store(void) {
    return fail("cannot keep the tensors in a temporary file (see TMPDIR): %s", strerror(errno));
}

static bool has_failed(void *user) {
    return ferror(((recording *)user)->file);
}

/* Not tmpfile, which ignores TMPDIR. */
static bool open_file(recording *r) {
    const char *folder = getenv("TMPDIR");
    char *path = format("%s/tarn-XXXXXX", folder && *folder ? folder : P_tmpdir);
    int descriptor = mkstemp(path);
    r->file = descriptor >= 0 && unlink(path) == 0 ? fdopen(descriptor, "w+b") : NULL;
    bool ok = r->file || cannot_store();
    free(path);
    return ok;
}

bool record_model(const char *path, tarn_session_options options, const model *source,
                  bool follows_quantisation, recording *r) {
    *r = (recording){.places = json_object(),
                     .scalars = json_object(),
                     .originals = follows_quantisation ? json_object() : NULL};
    options.node_by_node = true;
    tarn_run_options watch = {sizeof watch, .should_stop = has_failed, .user = r,
                              .on_node = record_node};
    model unfused = {0};
    progress_start("nodes", 0);
    bool ok = open_file(r) && model_open_with(path, options, &unfused) &&
              model_run_on(&unfused, source, &watch);
    progress_clear();
    if (r->file && (fflush(r->file) != 0 || ferror(r->file)))
        ok = cannot_store();
    model_close(&unfused);
    if (!ok || !r->size)
        return ok;
    void *mapped = mmap(NULL, r->size, PROT_READ, MAP_SHARED, fileno(r->file), 0);
    r->mapped = mapped == MAP_FAILED ? NULL : mapped;
    return r->mapped || cannot_store();
}

void recording_free(recording *r) {
    for (size_t i = 0; i < r->count; i++) {
        const recorded_tensor *t = &r->tensors[i];
        void *parts[] = {t->name, t->node, t->op, t->dims, t->sources};
        for (size_t k = 0; k < sizeof parts / sizeof *parts; k++)
            free(parts[k]);
    }
    free(r->tensors);
    json_decref(r->places);
    json_decref(r->originals);
    json_decref(r->scalars);
    if (r->mapped)
        munmap(r->mapped, r->size);
    if (r->file)
        fclose(r->file);
}

const recorded_tensor *recording_find(const recording *r, const char *name, size_t turn) {
    const json_t *place = json_array_get(json_object_get(r->places, name), turn);
    return place ? &r->tensors[json_integer_value(place)] : NULL;
}

const recorded_tensor *recording_like(const recording *r, const recorded_tensor *t,
                                      const recording *other) {
    const recorded_tensor *theirs = recording_find(other, t->name, t->turn),
                          *clipped = &r->tensors[t->activated];
    return t->activated && theirs && theirs->is_dequantised &&
                   !recording_find(other, clipped->name, 0)
               ? clipped
               : t;
}

bool recording_value(const recording *r, const recorded_tensor *t, tarn_value **value) {
    return check(tarn_tensor_wrap(t->type, t->dims, t->rank, r->mapped + t->offset, value));
}

/* Opening and closing sessions. */
#include "runtime/session.h"

#include "backends/cpu/families.h"
#include "base/parallel.h"

#include <limits.h>
#include <stdlib.h>

caller_state session_enter(const tarn_session *s) {
    return (caller_state){parallel_set_threads(s->threads), memory_charge_to(s->account)};
}

tarn_status *session_leave(const tarn_session *s, caller_state caller, tarn_status *status) {
    status = memory_explain(status);
    parallel_set_threads(caller.threads);
    memory_charge_to(caller.account);
    return s->path && status ? status_prefix(status, "%s", s->path) : status;
}

tarn_status *read_options(const void *given, void *options, size_t size) {
    memset(options, 0, size);
    if (!given)
        return NULL;
    size_t given_size = *(const size_t *)given;
    if (given_size < sizeof(size_t) || given_size > 4096)
        return fail(TARN_INVALID_ARGUMENT, "the options' struct_size is not set");
    for (size_t i = size; i < given_size; i++) {
        if (((const char *)given)[i])
            return fail(TARN_UNSUPPORTED, "an option is set that this version of Tarn lacks");
    }
    memcpy(options, given, given_size < size ? given_size : size);
    return NULL;
}

static void instance_free(instance *in) {
    for (context *c = in->idle, *next; c; c = next) {
        next = c->next_idle;
        context_free(c);
    }
    if (in->env.weights)
        weight_cache_free(&in->weights);
    region_free(&in->model.memory);
    memset(in, 0, sizeof *in);
}

static tarn_status *instance_prepare(tarn_session *s, instance *in) {
    TRY(model_check_supported(&in->model));
    weight_cache_init(&in->weights, &in->model);
    in->env = s->env;
    in->env.weights = &in->weights;
    in->totals.folding_budget = MAX_FOLDED_BYTES;
    return program_build(&in->env, in->model.graph, &in->totals, &in->program);
}

static tarn_status *make_overridable(tarn_session *s, instance *in) {
    model *m = &in->model;
    TRY(model_import(&s->source, true, m));
    TRY(instance_prepare(s, in));
    NEW(&m->memory, in->defaults, m->info.input_count);
    for (size_t i = 0; i < m->info.input_count; i++) {
        if (!m->info.inputs[i]->has_default)
            continue;
        TRY(weights_align(&in->weights, &m->memory, &m->defaults[i]));
        TRY(value_borrow(&m->defaults[i], &in->defaults[i]));
        TRY(value_free_with(&m->memory, in->defaults[i]));
    }
    return NULL;
}

tarn_status *session_acquire(tarn_session *s, bool overridable, instance **which, context **c) {
    instance *in = *which = overridable ? &s->overridable : &s->fixed;
    pthread_mutex_lock(&s->lock);
    tarn_status *status = overridable && !in->program ? make_overridable(s, in) : NULL;
    if (status)
        instance_free(in);
    *c = in->idle;
    if (*c)
        in->idle = (*c)->next_idle;
    pthread_mutex_unlock(&s->lock);
    return status || *c ? status : context_create(&in->env, &in->totals, &in->model.info, c);
}

void session_release(tarn_session *s, instance *which, context *c) {
    pthread_mutex_lock(&s->lock);
    c->next_idle = which->idle;
    which->idle = c;
    pthread_mutex_unlock(&s->lock);
}

static bool is_fixed_tensor(const tarn_port *port) {
    for (int a = 0; a < port->rank; a++) {
        if (port->dims[a] < 0)
            return false;
    }
    return port->kind == TARN_TENSOR && port->type != TARN_UNDEFINED && port->rank >= 0;
}

/* Where the inputs' shapes are fixed, a faulty model is refused on opening. */
static tarn_status *plan_ahead(context *c, const segment *first) {
    plan_cache *cache;
    tensor *inputs;
    TRY(context_cache(c, first, &cache));
    NEW(&c->memory, inputs, first->inputs.count);
    for (size_t i = 0; i < first->inputs.count; i++) {
        const tarn_port *port = ((const edge *)first->inputs.items[i])->declared;
        if (first->keyed[i] || !is_fixed_tensor(port))
            return NULL;
        inputs[i].type = port->type;
        TRY(status_prefix(shape_from(port->dims, (size_t)port->rank, &inputs[i].shape),
                          "input \"%s\"", port->name));
        cache->inputs[i] = &inputs[i];
    }
    plan *ignored;
    return context_plan(c, first, &ignored);
}

static tarn_status *prepare(tarn_session *s) {
    TRY(instance_prepare(s, &s->fixed));
    const list *segments = &s->fixed.program->segments;
    if (!segments->count || ((const segment *)segments->items[0])->evaluator)
        return NULL;
    instance *in;
    context *c;
    TRY(session_acquire(s, false, &in, &c));
    tarn_status *status = plan_ahead(c, segments->items[0]);
    session_release(s, in, c);
    return status;
}

static tarn_status *index_ports(region *r, map *m, const tarn_port *const *ports, size_t count) {
    for (size_t i = 0; i < count; i++)
        TRY(map_put_name(r, m, ports[i]->name, (void *)&ports[i]));
    return NULL;
}

static tarn_status *keep_text(tarn_session *s, const char *text, size_t length, const char **copy) {
    *copy = region_text(&s->memory, text, length);
    return *copy ? NULL : out_of_memory();
}

/* Paths are made absolute, as the model may be read again after the working folder has changed. */
static tarn_status *find_folders(tarn_session *s, const char *chosen) {
    char real[PATH_MAX];
    const char **folder = &s->source.folder;
    if (s->path && realpath(s->path, real))
        TRY(keep_text(s, real, strlen(real), &s->source.real_path));
    if (chosen) {
        TRY(keep_text(s, chosen, strlen(chosen), folder));
    } else if (s->path) {
        const char *slash = strrchr(s->path, '/');
        TRY(slash ? keep_text(s, s->path, (size_t)(slash + 1 - s->path), folder)
                  : keep_text(s, ".", 1, folder));
    }
    return *folder && realpath(*folder, real) ? keep_text(s, real, strlen(real), folder) : NULL;
}

static tarn_status *read_source(tarn_session *s, const tarn_session_options *o) {
    file_view *file = &s->source.file;
    s->source.copy_files = o->storage == TARN_STORAGE_COPY;
    if (s->path)
        TRY(file_open_within(&s->memory, s->path, s->source.copy_files, MAX_MODEL_BYTES, file));
    TRY(model_check_size(file->size));
    if (!s->path && o->storage != TARN_STORAGE_BORROW && file->size) {
        void *copy;
        TRY(region_buffer(&s->memory, file->size, &copy));
        file->bytes = memcpy(copy, file->bytes, file->size);
    }
    return find_folders(s, o->external_data_dir);
}

static tarn_status *apply_options(tarn_session *s, const tarn_session_options *o) {
    if (o->threads < 0 || o->threads > MAX_THREADS)
        return fail(TARN_INVALID_ARGUMENT, "threads is %d; expected 0 to %d", o->threads,
                    MAX_THREADS);
    if ((unsigned)o->device > TARN_DEVICE_AUTO || (unsigned)o->kernels > TARN_KERNELS_REFERENCE ||
        (unsigned)o->storage > TARN_STORAGE_BORROW)
        return fail(TARN_INVALID_ARGUMENT, "the device, kernels or storage option is out of range");
    s->threads = o->threads ? o->threads : available_cpus();
    s->env = (environment){.kernels = o->kernels,
                           .no_winograd = o->no_winograd,
                           .device = &s->device,
                           .warner = {o->on_warning, o->user},
                           .warned_of_declared_shape = &s->warned_of_declared_shape};
    if (o->kernels == TARN_KERNELS_ONEDNN && !onednn_family.tables[0])
        report_warning(&s->env.warner, "this build has no oneDNN; other kernels are used");
    const char *isa;
    TRY(native_family(&s->env.native, &isa));
    return o->describe_only ? NULL : choose_device(&s->device, o, &s->memory);
}

static tarn_status *load(tarn_session *s, const tarn_session_options *options) {
    TRY(read_source(s, options));
    TRY(model_import(&s->source, false, &s->fixed.model));
    if (options->describe_only)
        return NULL;
    const tarn_model_info *info = &s->fixed.model.info;
    TRY(index_ports(&s->memory, &s->inputs, info->inputs, info->input_count));
    TRY(index_ports(&s->memory, &s->outputs, info->outputs, info->output_count));
    return prepare(s);
}

static tarn_status *start(tarn_session *s, const char *path, const tarn_session_options *given) {
    tarn_session_options options;
    TRY(read_options(given, &options, sizeof options));
    TRY(apply_options(s, &options));
    if (path)
        TRY(keep_text(s, path, strlen(path), &s->path));
    if (options.memory_limit && !(s->account = memory_account_open(options.memory_limit)))
        return out_of_memory();
    caller_state caller = session_enter(s);
    return session_leave(s, caller, load(s, &options));
}

static tarn_status *open_session(const char *path, file_view memory,
                                 const tarn_session_options *options, tarn_session **result) {
    tarn_session *s = memory_alloc(sizeof *s);
    if (!s)
        return out_of_memory();
    *s = (tarn_session){.source.file = memory,
                        .warned_of_declared_shape = ATOMIC_FLAG_INIT,
                        .lock = PTHREAD_MUTEX_INITIALIZER};
    tarn_status *status = start(s, path, options);
    if (status)
        tarn_session_free(s);
    *result = status ? NULL : s;
    return status;
}

tarn_status *tarn_session_open(const char *path, const tarn_session_options *options,
                               tarn_session **session) {
    if (!path || !session)
        return fail(TARN_INVALID_ARGUMENT, "the path or the result pointer is NULL");
    return open_session(path, (file_view){0}, options, session);
}

tarn_status *tarn_session_open_memory(const void *bytes, size_t size,
                                      const tarn_session_options *options, tarn_session **session) {
    if ((size && !bytes) || !session)
        return fail(TARN_INVALID_ARGUMENT, "the bytes or the result pointer are NULL");
    return open_session(NULL, (file_view){bytes, size}, options, session);
}

void tarn_session_free(tarn_session *s) {
    if (!s)
        return;
    instance_free(&s->overridable);
    instance_free(&s->fixed);
    pthread_mutex_destroy(&s->lock);
    region_free(&s->memory);
    memory_account_close(s->account);
    memory_free(s);
}

const tarn_model_info *tarn_session_info(const tarn_session *s) {
    return s ? &s->fixed.model.info : NULL;
}

int32_t tarn_session_threads(const tarn_session *s) {
    return s ? s->threads : 0;
}

/* Opening and closing sessions. */
#include "runtime/session.h"

#include "backends/cpu/families.h"
#include "base/fork.h"
#include "base/stack.h"

caller_state session_enter(const tarn_session *s, team t) {
    return (caller_state){team_use(t), memory_charge_to(s->account)};
}

tarn_status *session_leave(const tarn_session *s, caller_state caller, tarn_status *status) {
    status = memory_explain(status);
    team_use(caller.team);
    memory_charge_to(caller.account);
    return s->name && status ? status_prefix(status, "%s", s->name) : status;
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
    region_free(&in->model.memory);
    memset(in, 0, sizeof *in);
}

static tarn_status *instance_prepare(tarn_session *s, instance *in) {
    TRY(model_check_supported(&in->model));
    in->totals.folding_budget = MAX_FOLDED_BYTES;
    return program_build(&s->env, in->model.graph, &in->totals, &in->program);
}

static tarn_status *make_overridable(tarn_session *s, instance *in) {
    model *m = &in->model;
    TRY(weights_pin_all(&s->weights));
    TRY(model_import(&s->source, true, m));
    TRY(instance_prepare(s, in));
    NEW(&m->memory, in->defaults, m->info.input_count);
    for (size_t i = 0; i < m->info.input_count; i++) {
        if (!m->info.inputs[i]->has_default)
            continue;
        TRY(weights_align(&s->weights, &m->memory, &m->defaults[i]));
        TRY(value_borrow(&m->defaults[i], &in->defaults[i]));
        TRY(value_free_with(&m->memory, in->defaults[i]));
    }
    return NULL;
}

tarn_status *session_acquire(tarn_session *s, bool overridable, instance **which, context **c) {
    instance *in = *which = overridable ? &s->overridable : &s->fixed;
    mutex_lock(&s->lock);
    tarn_status *status = overridable && !in->program ? make_overridable(s, in) : NULL;
    if (status)
        instance_free(in);
    *c = in->idle;
    if (*c)
        in->idle = (*c)->next_idle;
    mutex_unlock(&s->lock);
    return status || *c ? status : context_create(&s->env, &in->totals, &in->model.info, c);
}

void session_release(tarn_session *s, instance *which, context *c) {
    mutex_lock(&s->lock);
    c->next_idle = which->idle;
    which->idle = c;
    mutex_unlock(&s->lock);
}

/* Where the inputs' shapes are fixed, a faulty model is refused on opening. */
static tarn_status *plan_ahead(context *c, const segment *first) {
    plan_cache *cache;
    tensor *inputs;
    TRY(context_cache(c, first, &cache));
    NEW(&c->memory, inputs, first->inputs.count);
    for (size_t i = 0; i < first->inputs.count; i++) {
        const tarn_port *port = ((const edge *)first->inputs.items[i])->declared;
        inputs[i].type = port->type;
        TRY(status_prefix(shape_from(port->dims, (size_t)port->rank, &inputs[i].shape),
                          "input \"%s\"", port->name));
        cache->inputs[i] = &inputs[i];
    }
    plan *ignored;
    return context_plan(c, &(plan_request){first, cache->inputs, .on_gpu = cache->on_gpu},
                        &ignored);
}

static tarn_status *prepare(tarn_session *s) {
    TRY(instance_prepare(s, &s->fixed));
    const list *segments = &s->fixed.program->segments;
    if (!segments->count || !((const segment *)segments->items[0])->has_fixed_sizes)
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

static tarn_status *apply_options(tarn_session *s, const tarn_session_options *o) {
    if (o->threads < 0 || o->threads > MAX_THREADS)
        return fail(TARN_INVALID_ARGUMENT, "threads is %d; expected 0 to %d", o->threads,
                    MAX_THREADS);
    if ((unsigned)o->device > TARN_DEVICE_AUTO || (unsigned)o->kernels > TARN_KERNELS_REFERENCE ||
        (unsigned)o->storage > TARN_STORAGE_BORROW)
        return fail(TARN_INVALID_ARGUMENT, "the device, kernels or storage option is out of range");
    s->env = (environment){.kernels = o->kernels,
                           .no_winograd = o->no_winograd,
                           .is_limited = o->memory_limit,
                           .node_by_node = o->node_by_node,
                           .device = &s->device,
                           .weights = &s->weights,
                           .warner = {o->on_warning, o->user},
                           .warnings = &s->warnings};
    if (o->kernels == TARN_KERNELS_ONEDNN && !onednn_family.tables[0])
        report_warning(&s->env.warner, "this build has no oneDNN; other kernels are used");
    TRY(cpu_describe(&s->env.cpu));
    s->env.rounds_to_bfloat16 = o->bfloat16_math && s->env.cpu.features & CPU(AMX_BF16) &&
                                o->kernels <= TARN_KERNELS_ONEDNN && onednn_family.tables[0];
    if (o->bfloat16_math && !s->env.rounds_to_bfloat16)
        report_warning(&s->env.warner,
                       "bfloat16_math needs oneDNN and a CPU with AMX; float32 is used");
    TRY(index_kernels(&s->env, &s->memory));
    return o->describe_only ? NULL : choose_device(&s->device, o, &s->memory);
}

/* A path, or else bytes. */
typedef struct origin {
    const char *path;
    const void *bytes;
    size_t size;
} origin;

static tarn_status *keep_extra_outputs(model_source *source, const tarn_session_options *o) {
    for (size_t i = 0; i < o->extra_output_count; i++) {
        if (!o->extra_outputs || !o->extra_outputs[i])
            return fail(TARN_INVALID_ARGUMENT, "the name of an extra output is NULL");
        char *name = region_text(&source->memory, o->extra_outputs[i], strlen(o->extra_outputs[i]));
        TRY(name ? list_append(&source->memory, &source->extra_outputs, name) : out_of_memory());
    }
    return NULL;
}

static tarn_status *load(tarn_session *s, origin from, const tarn_session_options *options) {
    const char *folder = options->external_data_dir;
    s->source.seed = options->seed;
    s->source.warner = s->env.warner;
    s->source.allow_newer_opset = options->allow_newer_opset;
    s->source.tolerates_absent_data = options->describe_only;
    TRY(keep_extra_outputs(&s->source, options));
    TRY(from.path ? source_read_path(&s->source, from.path, folder)
                  : source_read_memory(&s->source, from.bytes, from.size, folder));
    TRY(model_import(&s->source, false, &s->fixed.model));
    if (options->describe_only)
        return NULL;
    const tarn_model_info *info = &s->fixed.model.info;
    TRY(index_ports(&s->memory, &s->inputs, info->inputs, info->input_count));
    TRY(index_ports(&s->memory, &s->outputs, info->outputs, info->output_count));
    return prepare(s);
}

static tarn_status *start(tarn_session *s, origin from, const tarn_session_options *options) {
    TRY(stack_require(0));
    TRY(apply_options(s, options));
    const char *name = options->name ? options->name : from.path;
    if (name && !(s->name = region_text(&s->memory, name, strlen(name))))
        return out_of_memory();
    if (options->memory_limit && !(s->account = memory_account_open(options->memory_limit)))
        return out_of_memory();
    s->wanted_threads = options->threads ? options->threads : available_cpus();
    /* The threads are not started yet, as it may be another thread that runs the session. */
    team opening = team_find(s->wanted_threads);
    s->granted_threads = opening.threads;
    caller_state caller = session_enter(s, opening);
    return session_leave(s, caller, load(s, from, options));
}

static tarn_status *open_session(origin from, const tarn_session_options *given,
                                 tarn_session **result) {
    tarn_session_options options;
    *result = NULL;
    TRY(read_options(given, &options, sizeof options));
    tarn_session *s = memory_alloc(sizeof *s);
    if (!s)
        return out_of_memory();
    *s = (tarn_session){.lock = PTHREAD_MUTEX_INITIALIZER};
    /* A description never looks at a weight again, so it can leave them where they are. */
    source_init(&s->source, options.storage == TARN_STORAGE_BORROW || options.describe_only);
    weight_cache_init(&s->weights, &s->source.constants);
    tarn_status *status = start(s, from, &options);
    if (status)
        tarn_session_free(s);
    *result = status ? NULL : s;
    return status;
}

tarn_status *tarn_session_open(const char *path, const tarn_session_options *options,
                               tarn_session **session) {
    if (!path || !session)
        return fail(TARN_INVALID_ARGUMENT, "the path or the result pointer is NULL");
    return open_session((origin){path}, options, session);
}

tarn_status *tarn_session_open_memory(const void *bytes, size_t size,
                                      const tarn_session_options *options, tarn_session **session) {
    if ((size && !bytes) || !session)
        return fail(TARN_INVALID_ARGUMENT, "the bytes or the result pointer are NULL");
    return open_session((origin){NULL, bytes, size}, options, session);
}

void tarn_session_free(tarn_session *s) {
    if (!s)
        return;
    instance_free(&s->overridable);
    instance_free(&s->fixed);
    weight_cache_free(&s->weights);
    source_free(&s->source);
    pthread_mutex_destroy(&s->lock);
    region_free(&s->memory);
    memory_account_close(s->account);
    memory_free(s);
}

const tarn_model_info *tarn_session_info(const tarn_session *s) {
    return s ? &s->fixed.model.info : NULL;
}

int32_t tarn_available_cpus(void) {
    return available_cpus();
}

int32_t tarn_session_threads(const tarn_session *s) {
    return s ? s->granted_threads : 0;
}

tarn_status *tarn_session_health(const tarn_session *s) {
    return s && device_is_gpu(&s->device) ? s->device.gpu->health() : NULL;
}

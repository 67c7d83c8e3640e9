/* tarn_session_run: from the caller's bindings to a context, and back. */
#include "base/stack.h"
#include "runtime/device_values.h"
#include "runtime/session.h"

#include <stdio.h>

#define WRONG(...) fail(TARN_INVALID_ARGUMENT, __VA_ARGS__)

typedef struct ports {
    const char *what;
    const map *by_name;
    const tarn_port *const *items;
    size_t count;
} ports;

typedef struct request {
    ports in;
    ports out;
    const tarn_binding *inputs;
    size_t input_count;
    tarn_binding *outputs;
    size_t output_count;
    const tarn_device *output_devices; /* may be NULL */
} request;

/* The port's place, or `count` if there is none. Bindings tend to come in the ports' order, so
 * `guess` is tried first. */
static size_t position(const ports *p, const char *name, size_t guess) {
    if (name && guess < p->count &&
        (name == p->items[guess]->name || !strcmp(name, p->items[guess]->name)))
        return guess;
    const tarn_port *const *found = name ? map_get_name(p->by_name, name) : NULL;
    return found ? (size_t)(found - p->items) : p->count;
}

static tarn_status *check_name(const ports *p, const char *name, size_t guess) {
    if (position(p, name, guess) < p->count)
        return NULL;
    char known[1024] = "";
    size_t used = 0;
    for (size_t i = 0; i < p->count && used < sizeof known && !p->items[i]->has_default; i++)
        used += (size_t)snprintf(known + used, sizeof known - used, "%s\"%s\"", i ? ", " : "",
                                 p->items[i]->name);
    return WRONG("the model has no %s \"%s\"; its %ss are: %s", p->what, name ? name : "(null)",
                 p->what, used ? known : "none");
}

static tarn_status *check_input(const tarn_port *port, tarn_kind kind, const tarn_value *value) {
    /* A port without a type or a shape declares nothing at all. */
    if (kind == TARN_TENSOR && port->type == TARN_UNDEFINED && port->rank < 0)
        return NULL;
    if (value->kind != kind)
        return WRONG("input \"%s\" is %s; expected %s", port->name, kind_name(value->kind),
                     kind_name(kind));
    if (kind == TARN_OPTIONAL)
        return value->item_count ? check_input(port, port->item_kind, value->items[0]) : NULL;
    const tensor *t = &value->tensor;
    if (port->type != TARN_UNDEFINED && t->type != TARN_UNDEFINED && t->type != port->type)
        return WRONG("input \"%s\" is %s; expected %s", port->name, tarn_dtype_name(t->type),
                     tarn_dtype_name(port->type));
    if (kind_is_map(kind) && port->key_type &&
        value->items[MAP_KEYS]->tensor.type != port->key_type)
        return WRONG("input \"%s\" has keys of %s; expected %s", port->name,
                     tarn_dtype_name(value->items[MAP_KEYS]->tensor.type),
                     tarn_dtype_name(port->key_type));
    if (kind == TARN_TENSOR && !port_allows(port, &t->shape))
        return WRONG("input \"%s\" has shape %s; expected %s", port->name,
                     shape_format(&t->shape).text, port_format(port).text);
    return NULL;
}

static tarn_device device_for(const request *r, size_t output) {
    const tarn_value *target = r->outputs[output].value;
    return target              ? target->device
           : r->output_devices ? r->output_devices[output]
                               : TARN_DEVICE_CPU;
}

static tarn_status *check_request(const request *r, bool *overrides) {
    for (size_t i = 0; i < r->input_count; i++) {
        TRY(check_name(&r->in, r->inputs[i].name, i));
        const tarn_port *port = r->in.items[position(&r->in, r->inputs[i].name, i)];
        if (!r->inputs[i].value)
            return WRONG("input \"%s\" is NULL", port->name);
        TRY(check_input(port, port->kind, r->inputs[i].value));
        *overrides |= port->has_default;
    }
    for (size_t i = 0; i < r->output_count; i++) {
        TRY(check_name(&r->out, r->outputs[i].name, i));
        if (r->outputs[i].value && r->outputs[i].value->kind != TARN_TENSOR)
            return WRONG("output \"%s\": only a tensor can be filled", r->outputs[i].name);
        TRY(open_memory_of(device_for(r, i)));
    }
    return NULL;
}

static bool overlap(const tensor *a, const tensor *b) {
    uintptr_t first = (uintptr_t)a->data, second = (uintptr_t)b->data;
    return first && second && first < second + tensor_extent(b) &&
           second < first + tensor_extent(a);
}

static size_t overlapping_inputs(const request *r, const tensor *t) {
    size_t count = 0;
    for (size_t i = 0; i < r->input_count; i++)
        count += overlap(&r->inputs[i].value->tensor, t);
    return count;
}

/* The place of the input that `target` is, if the output may be written over it; else -1. */
static ptrdiff_t updated_input(const program *p, const context *c, size_t output,
                               const tensor *target) {
    for (size_t i = 0; p->updated[output] && i < p->graph->inputs.count; i++) {
        if (p->graph->inputs.items[i] != p->updated[output])
            continue;
        const tensor *t = &c->inputs[i]->tensor;
        bool same = t->data == target->data && t->type == target->type &&
                    t->capacity == target->capacity && shape_equal(&t->shape, &target->shape);
        return same ? (ptrdiff_t)i : -1;
    }
    return -1;
}

static tarn_status *bind_outputs(const request *r, const program *p, context *c, region *copies) {
    size_t inputs = p->graph->inputs.count;
    memset(c->grows, 0, inputs);
    for (size_t i = 0; i < r->output_count; i++) {
        size_t output = position(&r->out, r->outputs[i].name, i);
        c->wanted[output] = true;
        c->wanted_on_gpu[output] = device_for(r, i);
        /* Strings are copied in afterwards, so that a failed run leaves none dangling. So is a
         * result whose memory the run may still have to read. */
        tarn_value *target = r->outputs[i].value;
        if (!target || target->tensor.type == TARN_STRING || !value_suits_kernels(target))
            continue;
        size_t overlaps = overlapping_inputs(r, &target->tensor);
        ptrdiff_t updated = overlaps == 1 ? updated_input(p, c, output, &target->tensor) : -1;
        if (target->tensor.capacity && updated >= 0)
            c->grows[updated] = true;
        else if (!target->tensor.capacity && (!overlaps || updated >= 0))
            c->targets[output] = target;
    }
    for (size_t i = 0; i < inputs; i++) {
        if (c->inputs[i]->tensor.capacity && !c->grows[i]) {
            TRY(value_copy_tensor(&c->inputs[i]->tensor, &c->inputs[i]));
            TRY(value_free_with(copies, c->inputs[i]));
        } else if (!value_suits_kernels(c->inputs[i])) {
            value_retain(c->inputs[i]);
            tarn_status *status = value_copy_to(c->inputs[i]->device, &c->inputs[i]);
            TRY(status_first(status, value_free_with(copies, c->inputs[i])));
        }
    }
    return NULL;
}

static tarn_status *bind(const request *r, const instance *in, context *c, region *copies) {
    size_t count = in->model.graph->inputs.count;
    memset(c->inputs, 0, count * sizeof(tarn_value *));
    memset(c->wanted, 0, r->out.count);
    memset(c->wanted_on_gpu, 0, r->out.count);
    memset(c->targets, 0, r->out.count * sizeof(tarn_value *));
    for (size_t i = 0; i < r->input_count; i++) {
        tarn_value **input = &c->inputs[position(&r->in, r->inputs[i].name, i)];
        if (*input)
            return WRONG("input \"%s\" is given twice", r->inputs[i].name);
        *input = r->inputs[i].value;
    }
    for (size_t i = 0; i < count; i++) {
        if (!c->inputs[i] && in->defaults)
            c->inputs[i] = in->defaults[i];
        if (!c->inputs[i])
            return WRONG("input \"%s\" is missing", r->in.items[i]->name);
    }
    return bind_outputs(r, in->program, c, copies);
}

/* What the target will be. A cache takes the result's number of rows. */
static tensor filled(const tensor *target, const tensor *result) {
    tensor t = *target;
    if (t.capacity && t.shape.rank == result->shape.rank)
        t.shape.dims[t.shape.rank - 2] = result->shape.dims[t.shape.rank - 2];
    return t;
}

static tarn_status *check_fit(const tarn_binding *target, const tarn_value *result) {
    const tensor *given = &target->value->tensor, *from = &result->tensor;
    tensor to = filled(given, from);
    if (result->kind != TARN_TENSOR)
        return WRONG("output \"%s\" is %s, which cannot fill a tensor", target->name,
                     kind_name(result->kind));
    if (to.type != from->type || !shape_equal(&to.shape, &from->shape))
        return WRONG("output \"%s\" is %s %s, but the tensor given for it is %s %s", target->name,
                     tarn_dtype_name(from->type), shape_format(&from->shape).text,
                     tarn_dtype_name(to.type), shape_format(&given->shape).text);
    if (to.capacity && to.shape.dims[to.shape.rank - 2] > to.capacity)
        return WRONG("output \"%s\" is %s, but its cache has room for only %" PRId32 " rows",
                     target->name, shape_format(&from->shape).text, to.capacity);
    return NULL;
}

static bool is_in_place(const tarn_value *target, const tarn_value *result) {
    return target && target->tensor.data == result->tensor.data &&
           target->tensor.capacity == result->tensor.capacity;
}

static tarn_status *fill(tarn_value *target, const tarn_value *result) {
    tensor *to = &target->tensor;
    if (to->capacity)
        *to = filled(to, &result->tensor);
    if (is_in_place(target, result))
        return NULL;
    if (target->device)
        return tarn_tensor_copy(result, target);
    tensor_copy_rows(to, &result->tensor);
    tarn_status *status = value_own_text(target);
    if (status)
        memset(to->data, 0, tensor_bytes(to));
    return status;
}

/* Makes a result the caller's alone. Only tensors of numbers go to a GPU. */
static tarn_status *detach_on(tarn_device device, tarn_value **result) {
    const tarn_value *v = *result;
    if (v->kind != TARN_TENSOR || v->tensor.type == TARN_STRING || (!device && !v->device))
        return value_detach(result);
    bool is_ready = v->device == device && !v->borrowed && v->references == 1;
    return is_ready ? NULL : value_copy_to(device, result);
}

/* Everything that can fail comes first, so that an error hands out nothing. */
static tarn_status *deliver(const request *r, context *c) {
    for (size_t i = 0; i < r->output_count; i++) {
        tarn_value **result = &c->results[position(&r->out, r->outputs[i].name, i)];
        const tarn_value *target = r->outputs[i].value;
        if (target)
            TRY(check_fit(&r->outputs[i], *result));
        /* A result that is an input must be copied before any tensor over that input is filled. */
        if (!target || (!is_in_place(target, *result) && overlapping_inputs(r, &(*result)->tensor)))
            TRY(detach_on(device_for(r, i), result));
        else if (!target->device)
            TRY(value_bring_to_host(result));
    }
    for (size_t i = 0; i < r->output_count; i++) {
        if (r->outputs[i].value)
            TRY(fill(r->outputs[i].value, c->results[position(&r->out, r->outputs[i].name, i)]));
    }
    for (size_t i = 0; i < r->output_count; i++) {
        if (!r->outputs[i].value)
            r->outputs[i].value =
                value_retain(c->results[position(&r->out, r->outputs[i].name, i)]);
        value_disown(r->outputs[i].value);
    }
    return NULL;
}

static tarn_status *run(tarn_session *s, request *r, const tarn_run_options *given) {
    tarn_run_options options;
    bool overrides = false;
    TRY(read_options(given, &options, sizeof options));
    r->output_devices = options.output_devices;
    if (options.on_node && !s->env.node_by_node)
        return WRONG("on_node needs a session that has node_by_node");
    TRY(tarn_session_health(s));
    TRY(check_request(r, &overrides));
    instance *in;
    context *c;
    TRY(session_acquire(s, overrides, &in, &c));
    region copies = {0};
    tarn_status *status = bind(r, in, c, &copies);
    if (!status)
        status = context_run(c, in->program, &options);
    if (!status)
        status = deliver(r, c);
    for (size_t i = 0; i < r->out.count; i++) {
        tarn_value_free(c->results[i]);
        c->results[i] = NULL;
    }
    region_free(&copies);
    session_release(s, in, c);
    return status;
}

tarn_status *tarn_session_run(tarn_session *s, const tarn_run_options *options,
                              const tarn_binding *inputs, size_t input_count, tarn_binding *outputs,
                              size_t output_count) {
    if (!s || (input_count && !inputs) || (output_count && !outputs))
        return WRONG("the session or an array of bindings is NULL");
    if (!s->fixed.program)
        return WRONG("the session was opened with describe_only");
    const tarn_model_info *info = &s->fixed.model.info;
    request r = {.in = {"input", &s->inputs, info->inputs, info->input_count},
                 .out = {"output", &s->outputs, info->outputs, info->output_count},
                 .inputs = inputs,
                 .input_count = input_count,
                 .outputs = outputs,
                 .output_count = output_count};
    TRY(stack_require(0));
    caller_state caller = session_enter(s, team_start(s->wanted_threads));
    return session_leave(s, caller, run(s, &r, options));
}

/* tarn_session_run: from the caller's bindings to a context, and back. */
#include "base/stack.h"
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
    }
    return NULL;
}

static bool overlaps_an_input(const request *r, const tensor *target) {
    uintptr_t begin = (uintptr_t)target->data, end = begin + tensor_bytes(target);
    for (size_t i = 0; i < r->input_count; i++) {
        const tensor *t = &r->inputs[i].value->tensor;
        if ((uintptr_t)t->data < end && t->data && begin < (uintptr_t)t->data + tensor_bytes(t))
            return true;
    }
    return false;
}

static tarn_status *bind(const request *r, const instance *in, context *c) {
    size_t count = in->model.graph->inputs.count;
    memset(c->inputs, 0, count * sizeof(tarn_value *));
    memset(c->wanted, 0, r->out.count);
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
    for (size_t i = 0; i < r->output_count; i++) {
        size_t output = position(&r->out, r->outputs[i].name, i);
        c->wanted[output] = true;
        /* Strings are copied in afterwards, so that a failed run leaves none dangling. So is a
         * result whose memory the run may still have to read. */
        tarn_value *target = r->outputs[i].value;
        if (target && target->tensor.type != TARN_STRING && !overlaps_an_input(r, &target->tensor))
            c->targets[output] = target;
    }
    return NULL;
}

static tarn_status *fill(const tarn_binding *target, const tarn_value *result) {
    const tensor *to = &target->value->tensor, *from = &result->tensor;
    if (result == target->value)
        return NULL;
    if (result->kind != TARN_TENSOR)
        return WRONG("output \"%s\" is %s, which cannot fill a tensor", target->name,
                     kind_name(result->kind));
    if (to->type != from->type || !shape_equal(&to->shape, &from->shape))
        return WRONG("output \"%s\" is %s %s, but the tensor given for it is %s %s", target->name,
                     tarn_dtype_name(from->type), shape_format(&from->shape).text,
                     tarn_dtype_name(to->type), shape_format(&to->shape).text);
    memmove(to->data, from->data, tensor_bytes(to));
    tarn_status *status = value_own_text(target->value);
    if (status)
        memset(to->data, 0, tensor_bytes(to));
    return status;
}

/* Everything that can fail comes first, so that an error hands out nothing. */
static tarn_status *deliver(const request *r, context *c) {
    for (size_t i = 0; i < r->output_count; i++) {
        tarn_value **result = &c->results[position(&r->out, r->outputs[i].name, i)];
        /* A result that is an input must be copied before any tensor over that input is filled. */
        if (!r->outputs[i].value ||
            ((*result)->kind == TARN_TENSOR && overlaps_an_input(r, &(*result)->tensor)))
            TRY(value_detach(result));
    }
    for (size_t i = 0; i < r->output_count; i++) {
        if (r->outputs[i].value)
            TRY(fill(&r->outputs[i], c->results[position(&r->out, r->outputs[i].name, i)]));
    }
    for (size_t i = 0; i < r->output_count; i++) {
        if (!r->outputs[i].value)
            r->outputs[i].value =
                value_retain(c->results[position(&r->out, r->outputs[i].name, i)]);
        value_disown(r->outputs[i].value);
    }
    return NULL;
}

static tarn_status *run(tarn_session *s, const request *r, const tarn_run_options *given) {
    tarn_run_options options;
    bool overrides = false;
    TRY(read_options(given, &options, sizeof options));
    TRY(check_request(r, &overrides));
    instance *in;
    context *c;
    TRY(session_acquire(s, overrides, &in, &c));
    tarn_status *status = bind(r, in, c);
    if (!status)
        status = context_run(c, in->program, &options);
    if (!status)
        status = deliver(r, c);
    for (size_t i = 0; i < r->out.count; i++) {
        tarn_value_free(c->results[i]);
        c->results[i] = NULL;
    }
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

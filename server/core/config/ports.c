/* The inputs and outputs of a configuration. */
#include <inttypes.h>
#include <string.h>

#include "server/core/config/fields.h"

static served_port *port_of(const port_list *ports, const json_t *entry) {
    const char *name = text_in(entry, "name");
    return port_named(ports, (tarn_string){name, strlen(name)});
}

/* Whether the two can hold the same elements, with their free dimensions paired in turn. */
static bool have_same_elements(const dim_list *a, const dim_list *b) {
    int64_t products[2] = {1, 1}, free[2] = {0};
    for (int side = 0; side < 2; side++) {
        const dim_list *list = side ? b : a;
        for (int i = 0; i < list->rank; i++) {
            free[side] += list->dims[i] == ANY;
            if (list->dims[i] != ANY &&
                __builtin_mul_overflow(products[side], list->dims[i], &products[side]))
                return false;
        }
    }
    return products[0] == products[1] && free[0] == free[1];
}

static bool shape_port(const model_config *c, const json_t *entry, bool batched, const char *verb,
                       served_port *port, problem *why) {
    const json_t *reshape = json_object_get(entry, "reshape");
    place at = {c, entry, "dims"}, inner_at = {c, reshape, "shape"};
    const dim_list own = port->outer;
    if (!json_object_get(entry, "dims") && !reshape)
        return true;
    if (!read_dims(at, batched, &port->outer, why) ||
        !read_dims(inner_at, batched, &port->inner, why))
        return false;
    /* Triton has no empty dims, so a scalar is [1]. */
    bool is_scalar =
        own.rank == batched && port->outer.rank == batched + 1 && port->outer.dims[batched] == 1;
    port->reshapes = reshape || is_scalar;
    if (reshape && !have_same_elements(&port->outer, &port->inner))
        return misconfigured(
            inner_at, why, "the reshape of \"%.100s\" does not hold the same elements as its dims",
            port->name);
    problem cause;
    if (!check_shape(port->reshapes ? &port->inner : &port->outer, &own, verb, &cause))
        return misconfigured(reshape ? inner_at : at, why, "\"%.100s\"%s: %s", port->name,
                             batched ? ", with the batch" : "", cause.message);
    for (int i = batched; i < own.rank && !port->reshapes; i++)
        if (port->outer.dims[i] == ANY)
            port->outer.dims[i] = own.dims[i];
    return true;
}

static bool read_labels(model_config *c, const json_t *entry, bool batched, served_port *port,
                        problem *why) {
    place at = {c, entry, "label_filename"};
    if (!*text_in(entry, at.field))
        return true;
    buffer text = {.limit = MAX_LABEL_BYTES};
    if (!read_named_file(at, ".", &text, why)) {
        buffer_clear(&text);
        return false;
    }
    problem cause;
    if (!labels_parse(text.data, text.size, &port->labels, &cause))
        return misconfigured(at, why, "\"%.100s\" %s", text_in(entry, at.field), cause.message);
    int64_t classes = port->outer.rank > batched ? port->outer.dims[port->outer.rank - 1] : ANY;
    if (classes != ANY && (size_t)classes != port->labels.count) {
        blame(at, &cause, "there are %zu labels for %" PRId64 " classes", port->labels.count,
              classes);
        add_warning(c, &cause);
    }
    return true;
}

/* Marks the ports that are listed. */
static bool find_ports(const model_config *c, const char *kind, port_list *ports, problem *why) {
    const json_t *entries = json_object_get(c->text.root, kind);
    for (size_t i = 0; i < json_array_size(entries); i++) {
        place at = {c, json_array_get(entries, i), "name"};
        served_port *port = port_of(ports, at.message);
        if (!port)
            return misconfigured(at, why, "the model has no %s \"%.100s\"", kind,
                                 text_in(at.message, "name"));
        if (port->is_listed)
            return misconfigured(at, why, "%s \"%.100s\" is listed twice", kind, port->name);
        if (!check_type(at, port, why))
            return false;
        port->is_listed = true;
    }
    return true;
}

static void keep_listed(port_list *ports) {
    size_t kept = 0;
    for (size_t i = 0; i < ports->count; i++)
        if (ports->items[i].is_listed)
            ports->items[kept++] = ports->items[i];
    ports->count = kept ? kept : ports->count;
}

/* Triton finds a max_batch_size itself, so a file without one may still leave the batch out. */
static bool leaves_out_batch(const model_config *c, const char *kind, const port_list *ports) {
    const json_t *entries = json_object_get(c->text.root, kind);
    for (size_t i = 0; i < json_array_size(entries); i++) {
        const json_t *entry = json_array_get(entries, i),
                     *reshape = json_object_get(entry, "reshape");
        const json_t *dims =
            reshape ? json_object_get(reshape, "shape") : json_object_get(entry, "dims");
        if ((dims || reshape) &&
            (int64_t)json_array_size(dims) + 1 == port_of(ports, entry)->outer.rank)
            return true;
    }
    return false;
}

static bool check_batched(const model_config *c, port_list *ports, int64_t max_rows, problem *why) {
    for (served_port *port = ports->items; port < ports->items + ports->count && !port->has_default;
         port++) {
        int64_t first = port->outer.dims[0];
        if (port->outer.rank == 0 ||
            (port->outer.rank > 0 && first != ANY && (first != 1 || max_rows != 1)))
            return misconfigured(
                ((place){c, c->text.root, "max_batch_size"}), why,
                "max_batch_size must be 0, since the model fixes the first dimension of \"%.100s\"",
                port->name);
    }
    return true;
}

static bool shape_ports(model_config *c, const char *kind, bool batched, port_list *ports,
                        problem *why) {
    const json_t *entries = json_object_get(c->text.root, kind);
    for (size_t i = 0; i < json_array_size(entries); i++) {
        const json_t *entry = json_array_get(entries, i);
        served_port *port = port_of(ports, entry);
        if (!shape_port(c, entry, batched, *kind == 'i' ? "takes" : "gives", port, why) ||
            !read_labels(c, entry, batched, port, why))
            return false;
    }
    return true;
}

bool config_shape_ports(model_config *c, signature *s, problem *why) {
    if (!find_ports(c, "input", &s->inputs, why) || !find_ports(c, "output", &s->outputs, why))
        return false;
    keep_listed(&s->outputs);
    if (!signature_check(s, why))
        return false;
    s->max_rows = number_in(c->text.root, "max_batch_size");
    s->batched = s->max_rows || (s->batchable && (leaves_out_batch(c, "input", &s->inputs) ||
                                                  leaves_out_batch(c, "output", &s->outputs)));
    if (json_object_get(c->text.root, "max_batch_size") || s->batched)
        s->batchable = s->batched;
    return (!s->batched || (check_batched(c, &s->inputs, s->max_rows, why) &&
                            check_batched(c, &s->outputs, s->max_rows, why))) &&
           shape_ports(c, "input", s->batched, &s->inputs, why) &&
           shape_ports(c, "output", s->batched, &s->outputs, why);
}

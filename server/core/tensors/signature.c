#include "server/core/tensors/signature.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "server/support/json_out.h"

static bool list_ports(const tarn_port *const *ports, size_t count, bool are_outputs,
                       port_list *list, problem *why) {
    if (!(list->items = calloc(count + 1, sizeof *list->items)))
        return no_memory(why);
    for (; list->count < count; list->count++) {
        const tarn_port *port = ports[list->count];
        bool maps = are_outputs && port->kind == TARN_MAP_ROWS;
        bool is_tensor = port->kind == TARN_TENSOR && port->rank <= MAX_TENSOR_RANK;
        served_port *served = &list->items[list->count];
        *served = (served_port){port->name, is_tensor || maps ? datatype_of(port->type) : NULL,
                                port->has_default, maps, .outer = {maps ? 2 : ANY, {ANY, ANY}}};
        if (is_tensor)
            served->outer.rank = port->rank;
        for (int i = 0; is_tensor && i < port->rank; i++)
            served->outer.dims[i] = port->dims[i];
    }
    return true;
}

bool signature_of(const tarn_model_info *model, signature *s, problem *why) {
    *s = (signature){0};
    return list_ports(model->inputs, model->input_count, false, &s->inputs, why) &&
           list_ports(model->outputs, model->output_count, true, &s->outputs, why);
}

static bool check_ports(const port_list *ports, const char *kind, bool *batchable, problem *why) {
    for (size_t i = 0; i < ports->count && !ports->items[i].has_default; i++) {
        const served_port *port = &ports->items[i];
        if (!port->type)
            return invalid(why, "%s \"%.100s\" is not a tensor of a protocol datatype", kind,
                           port->name);
        if (!is_utf8(port->name))
            return invalid(why, "the name of %s %zu is not UTF-8", kind, i);
        *batchable &= port->outer.rank > 0 && port->outer.dims[0] == ANY;
    }
    return true;
}

bool signature_check(signature *s, problem *why) {
    s->batchable = true;
    return check_ports(&s->inputs, "input", &s->batchable, why) &&
           check_ports(&s->outputs, "output", &s->batchable, why);
}

void signature_free(signature *s) {
    for (size_t i = 0; i < s->outputs.count; i++)
        labels_free(&s->outputs.items[i].labels);
    free(s->inputs.items);
    free(s->outputs.items);
    *s = (signature){0};
}

served_port *port_named(const port_list *ports, tarn_string name) {
    for (size_t i = 0; i < ports->count; i++) {
        const char *own = ports->items[i].name;
        if (strlen(own) == name.size && (!name.size || !memcmp(own, name.data, name.size)))
            return &ports->items[i];
    }
    return NULL;
}

json_t *describe_dims(const dim_list *shape, int first) {
    json_t *list = json_array();
    for (int i = first; i < shape->rank; i++)
        list = json_appended(list, json_integer(shape->dims[i]));
    return shape->rank == ANY ? json_appended(list, json_integer(ANY)) : list;
}

dim_list reshaped(const dim_list *shape, const dim_list *from, const dim_list *to) {
    dim_list result = *to;
    for (int i = 0, at = 0; i < from->rank; i++) {
        while (at < to->rank && to->dims[at] != ANY)
            at++;
        if (from->dims[i] == ANY && at < to->rank)
            result.dims[at++] = shape->dims[i];
    }
    return result;
}

bool check_shape(const dim_list *shape, const dim_list *pattern, const char *verb, problem *why) {
    if (pattern->rank != ANY && shape->rank != pattern->rank)
        return invalid(why, "the shape has %d dimensions; the model %s %d", shape->rank, verb,
                       pattern->rank);
    for (int i = 0; i < pattern->rank; i++)
        if (pattern->dims[i] != ANY && shape->dims[i] != ANY && pattern->dims[i] != shape->dims[i])
            return invalid(why, "dimension %d is %" PRId64 "; the model %s %" PRId64, i,
                           shape->dims[i], verb, pattern->dims[i]);
    return true;
}

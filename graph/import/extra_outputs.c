/* Inner tensors that the user wants to see, and help with a name that is wrong. */
#include "graph/import/importer.h"

#include <ctype.h>

enum { SUGGESTIONS = 3, LONGEST_COMPARED = 200 };

/* Orders names by the edits that make `wanted` a part of them, in any case, and then by length.
 * Exporters' names are long paths, of which people type a piece. */
static size_t distance(const char *wanted, const char *name) {
    size_t length = strnlen(wanted, LONGEST_COMPARED), own = strnlen(name, LONGEST_COMPARED);
    size_t edits[LONGEST_COMPARED + 1], fewest = length;
    for (size_t i = 0; i <= length; i++)
        edits[i] = i;
    for (size_t at = 0; at < own; at++) {
        size_t diagonal = 0;
        for (size_t i = 1; i <= length; i++) {
            bool same = tolower((unsigned char)wanted[i - 1]) == tolower((unsigned char)name[at]);
            int64_t skipping = min_i64((int64_t)edits[i], (int64_t)edits[i - 1]) + 1;
            size_t best = (size_t)min_i64((int64_t)diagonal + !same, skipping);
            diagonal = edits[i];
            edits[i] = best;
        }
        fewest = edits[length] < fewest ? edits[length] : fewest;
    }
    return LONGEST_COMPARED * fewest + (own > length ? own - length : length - own);
}

typedef struct suggestion {
    const char *name;
    size_t distance;
} suggestion;

static void consider(suggestion *nearest, const char *wanted, const char *name) {
    suggestion next = {name, distance(wanted, name)};
    for (int i = 0; *name && next.name && i < SUGGESTIONS; i++) {
        if (nearest[i].name && nearest[i].distance <= next.distance)
            continue;
        suggestion displaced = nearest[i];
        nearest[i] = next;
        next = displaced;
    }
}

static bool makes(const Onnx__NodeProto *n, const char *name) {
    for (size_t i = 0; i < n->n_output; i++) {
        if (!strcmp(n->output[i], name))
            return true;
    }
    for (size_t a = 0; a < n->n_attribute; a++) {
        const Onnx__GraphProto *body = n->attribute[a]->g;
        for (size_t i = 0; body && i < body->n_node; i++) {
            if (makes(body->node[i], name))
                return true;
        }
    }
    return false;
}

static tarn_status *no_such_tensor(region *scratch, const Onnx__GraphProto *g, const char *wanted) {
    suggestion nearest[SUGGESTIONS] = {0};
    for (size_t at = 0; at < g->n_node; at++) {
        const Onnx__NodeProto *n = g->node[at];
        if (*wanted && n->n_output && !strcmp(or_empty(n->name), wanted))
            return fail(TARN_INVALID_ARGUMENT, "\"%s\" is a node; its output is the tensor \"%s\"",
                        wanted, n->output[0]);
        if (*wanted && makes(n, wanted))
            return fail(TARN_INVALID_ARGUMENT,
                        "\"%s\" lies in a subgraph of node \"%s\" (%s), so it cannot be an output",
                        wanted, or_empty(n->name), or_empty(n->op_type));
        for (size_t i = 0; i < n->n_output; i++)
            consider(nearest, wanted, n->output[i]);
    }
    for (size_t i = 0; i < g->n_initializer; i++)
        consider(nearest, wanted, or_empty(g->initializer[i]->name));
    const char *listed = "";
    for (int i = 0; listed && i < SUGGESTIONS && nearest[i].name; i++)
        listed = region_printf(scratch, "%s%s \"%s\"", listed, i ? "," : "; the nearest names are",
                               nearest[i].name);
    return listed ? fail(TARN_INVALID_ARGUMENT, "there is no tensor \"%s\"%s", wanted, listed)
                  : out_of_memory();
}

tarn_status *add_extra_outputs(scope *s, const Onnx__GraphProto *proto) {
    importer *im = s->importer;
    const list *names = &im->tensors.source->extra_outputs;
    tarn_model_info *info = &im->model->info;
    if (!names->count)
        return NULL;
    const tarn_port **ports;
    map taken = {0};
    NEW(&im->model->memory, ports, info->output_count + names->count);
    for (size_t i = 0; i < info->output_count; i++) {
        ports[i] = info->outputs[i];
        TRY(map_put_name(&im->scratch, &taken, ports[i]->name, im));
    }
    info->outputs = ports;
    for (size_t i = 0; i < names->count; i++) {
        const char *name = names->items[i];
        if (map_get_name(&taken, name))
            continue;
        edge *e = map_get_name(&s->edges, name);
        if (!e)
            return no_such_tensor(&im->scratch, proto, name);
        tarn_port *port;
        NEW(&im->model->memory, port, 1);
        *port = e->declared ? *e->declared : (tarn_port){name, .rank = -1};
        ports[info->output_count++] = port;
        TRY(map_put_name(&im->scratch, &taken, name, im));
        TRY(list_append(s->graph->memory, &s->graph->outputs, e));
    }
    return NULL;
}

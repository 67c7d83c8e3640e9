#include "graph/passes/patterns.h"

#include <string.h>

tarn_status *own_attributes(graph *g, node *n, void **attributes) {
    *attributes = region_alloc(g->memory, 1, n->op->params_size);
    if (!*attributes)
        return out_of_memory();
    n->attributes = memcpy(*attributes, n->attributes, n->op->params_size);
    return NULL;
}

tarn_status *become(graph *g, node *n, const op_def *op, const void *attributes, edge *const *in,
                    int inputs) {
    int outputs = op->max_outputs ? op->max_outputs : 1;
    edge **edges;
    NEW(g->memory, edges, (size_t)(inputs + outputs));
    memcpy(edges, in, (size_t)inputs * sizeof(edge *));
    edges[inputs] = n->out[0];
    *n = (node){n->name,
                op->name,
                op,
                .in = edges,
                edges + inputs,
                inputs,
                outputs,
                .position = n->position,
                .attributes = attributes};
    return own_attributes(g, n, &n->params);
}

tarn_status *accepts_its_edges(const node *n, bool *accepted) {
    region scratch = {0};
    call c;
    tarn_status *status = node_call(n, &scratch, &c);
    if (!status)
        status = node_infer(n, &scratch, &c);
    *accepted = !status && shape_equal(&c.out[0].shape, &n->out[0]->tensor.shape);
    region_free(&scratch);
    if (tarn_status_code(status) == TARN_OUT_OF_MEMORY)
        return status;
    tarn_status_free(status);
    return NULL;
}

tarn_status *add_witness(graph *g, const edge *e, edge **result) {
    TRY(graph_add_edge(g, e->name, result));
    (*result)->tensor = (tensor){.type = e->tensor.type, .shape = e->tensor.shape};
    (*result)->sized_as = e->sized_as ? e->sized_as : e;
    return NULL;
}

edge *take_factor(const node *n, float *alpha) {
    bool divides = node_is(n, "Div");
    for (int k = divides; (divides || node_is(n, "Mul")) && k < 2; k++) {
        edge *other = n->in[1 - k];
        if (!is_scalar(n->in[k]) || !shape_equal(&other->tensor.shape, &n->out[0]->tensor.shape))
            continue;
        double factor = tensor_real(&n->in[k]->tensor, 0);
        if (fabs(factor) >= 0x1p-12 && fabs(factor) <= 0x1p12) {
            n->in[k]->assumed = true;
            *alpha = (float)(divides ? *alpha / factor : *alpha * factor);
            return other;
        }
    }
    return NULL;
}

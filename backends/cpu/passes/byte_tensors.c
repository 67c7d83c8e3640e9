/* Moves each QuantizeLinear into the node before it, so that tensors stay 8-bit. */
#include "backends/cpu/passes/passes.h"
#include "backends/cpu/passes/quantised.h"
#include "graph/ops/quant/quantized_product.h"

/* A QuantizeLinear, and the node that makes its input for it alone. */
typedef struct site {
    graph *graph;
    node *quantiser, *before;
    byte_scale out;
} site;

static bool only_clamps(const unary *u) {
    return u->function == UNARY_None || u->function == UNARY_Relu || u->function == UNARY_Clip;
}

static bool same_scale(byte_scale a, byte_scale b) {
    return a.type == b.type && a.zero == b.zero && a.scale == b.scale;
}

/* Whether `e` is dequantised, and from what. */
static bool read_bytes(const edge *e, edge **bytes, byte_scale *scale) {
    if (!read_byte_scale(dequantiser_of(e), scale))
        return false;
    *bytes = e->producer->in[0];
    return true;
}

static tarn_status *fuse_into_product(const site *s) {
    node *n = s->before;
    edge *zero = s->quantiser->in[2];
    if (n->out[0]->tensor.type != TARN_FLOAT32 || n->fused.residual ||
        !only_clamps(&n->fused.activation))
        return NULL;
    if (!zero) {
        TRY(add_constant(s->graph, n->name, MODEL_CONSTANT, &(shape){0}, &zero));
        memset(zero->tensor.data, 0, sizeof(float));
        zero->tensor.type = s->out.type;
    }
    n->in[SCALED_Y_SCALE] = s->quantiser->in[1];
    n->in[SCALED_Y_ZERO] = zero;
    return absorb(s->graph, n, s->quantiser);
}

/* The QuantizeLinear becomes the operator, with a copy of the attributes. */
static tarn_status *replace(const site *s, const op_def *op, const void *attributes,
                            edge *const *in, int inputs, const char *label) {
    node *n = s->quantiser;
    TRY(become(s->graph, n, op, attributes, in, inputs));
    n->attributes = n->params;
    n->name = s->before->name;
    n->label = label;
    return NULL;
}

/* A clamp, arithmetic on two tensors, or both. Gives how many inputs it has, or 0. */
static int match_function(const node *n, byte_function_params *p, edge **in) {
    if (node_has_engine(n, "unary")) {
        p->activation = *(const unary *)n->params;
        if (!only_clamps(&p->activation))
            return 0;
        if (read_bytes(n->in[0], &in[0], &p->in[0]))
            return 1;
        n = n->in[0]->uses == 1 ? n->in[0]->producer : NULL;
    }
    if (!is_plain_arithmetic(n) || !read_bytes(n->in[0], &in[0], &p->in[0]) ||
        !read_bytes(n->in[1], &in[1], &p->in[1]))
        return 0;
    p->binary = ((const broadcast_params *)n->params)->function;
    return 2;
}

static tarn_status *fuse_function(const site *s) {
    byte_function_params p = {.out = s->out};
    byte_table_params table;
    edge *in[2];
    int inputs = match_function(s->before, &p, in);
    const char *label = s->before->label;
    edge *source = inputs == 1 ? NULL : find_byte_table(s->quantiser->in[0], s->out, &table);
    if (source)
        return replace(s, &byte_table_op, &table, &source, 1, label);
    if (inputs == 2 && p.activation.function != UNARY_None &&
        !(label =
              region_printf(s->graph->memory, "%s+%s", s->before->in[0]->producer->label, label)))
        return out_of_memory();
    return inputs ? replace(s, &byte_function_op, &p, in, inputs, label) : NULL;
}

static tarn_status *fuse_average(const site *s) {
    byte_average_params p = {*(const pool_params *)s->before->attributes, s->before->op,
                             .out = s->out};
    node original = *s->quantiser;
    edge *bytes;
    bool accepted;
    if (!read_bytes(s->before->in[0], &bytes, &p.in))
        return NULL;
    TRY(replace(s, &byte_average_op, &p, &bytes, 1, s->before->label));
    TRY(accepts_its_edges(s->quantiser, &accepted));
    if (!accepted)
        *s->quantiser = original;
    return NULL;
}

/* Replaces `*e`, which is dequantised, with its bytes at the output's scale. */
static tarn_status *requantise(const site *s, edge **e) {
    byte_function_params p = {.out = s->out};
    const edge *real = *e;
    if (!read_bytes(real, e, &p.in[0]) || same_scale(p.in[0], s->out))
        return NULL;
    node *n;
    TRY(graph_add_node(s->graph, real->producer->name, &byte_function_op, 1, 1, &n));
    n->attributes = memcpy(n->params, &p, sizeof p);
    n->label = "Requantize";
    n->in[0] = *e;
    TRY(add_witness(s->graph, real, e));
    (*e)->tensor.type = s->out.type;
    (*e)->producer = n;
    n->out[0] = *e;
    return NULL;
}

/* How many of its first inputs a node only picks elements from. Rounding keeps the order, so the
 * largest of a window is among those too. */
static int moved_inputs(const node *n) {
    if (node_is(n, "Concat"))
        return n->inputs;
    bool has_indices = n->outputs > 1 && n->out[1];
    return node_has_engine(n, "reshape") || node_has_engine(n, "view") || node_is(n, "Gather") ||
           (node_is(n, "MaxPool") && !has_indices);
}

static tarn_status *move_bytes(const site *s) {
    node *n = s->before;
    for (int i = 0; i < moved_inputs(n); i++) {
        if (!read_byte_scale(dequantiser_of(n->in[i]), &(byte_scale){0}))
            return NULL;
    }
    for (int i = 0; i < moved_inputs(n); i++)
        TRY(requantise(s, &n->in[i]));
    const char *label = n->label;
    TRY(absorb(s->graph, n, s->quantiser));
    n->label = label;
    return NULL;
}

static tarn_status *fuse_quantiser(const site *s) {
    const node *n = s->before;
    edge *real = s->quantiser->in[0], *bytes = real;
    if (dequantiser_of(real)) {
        TRY(requantise(s, &bytes));
        if (bytes != real) {
            s->quantiser->out[0]->replacement = bytes;
            s->quantiser->op = NULL;
        }
        return NULL;
    }
    if (real->uses != 1)
        return NULL;
    if (node_has_engine(n, "quantized_conv") || node_has_engine(n, "quantized_matmul"))
        return fuse_into_product(s);
    if (node_is(n, "AveragePool") || node_is(n, "GlobalAveragePool"))
        return fuse_average(s);
    return moved_inputs(n) ? move_bytes(s) : fuse_function(s);
}

tarn_status *keep_tensors_in_bytes(graph *g) {
    bool found = false;
    for (size_t i = 0, count = g->nodes.count; i < count; i++) {
        site s = {g, graph_node(g, i)};
        if (!node_is(s.quantiser, "QuantizeLinear") || !read_byte_scale(s.quantiser, &s.out) ||
            s.quantiser->in[0]->tensor.type != TARN_FLOAT32 ||
            !(s.before = s.quantiser->in[0]->producer))
            continue;
        found = true;
        TRY(fuse_quantiser(&s));
    }
    if (!found)
        return NULL;
    /* An edge that is replaced must not be followed to its old producer. */
    for (size_t i = 0; i < g->nodes.count; i++) {
        node *n = graph_node(g, i);
        for (int k = 0; k < n->inputs; k++) {
            while (n->in[k] && n->in[k]->replacement)
                n->in[k] = n->in[k]->replacement;
        }
    }
    TRY(graph_sort(g));
    graph_tidy(g);
    return NULL;
}

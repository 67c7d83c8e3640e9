/* Running nodes ahead of time. */
#include "backends/cpu/passes/passes.h"
#include "runtime/environment.h"

bool can_fold(const node *n) {
    for (int i = 0; i < n->inputs; i++) {
        if (n->in[i] && !edge_is_constant(n->in[i]) && !input_in(i, n->op->shape_only_inputs))
            return false;
    }
    return !(n->op->flags & (OP_DYNAMIC | OP_RANDOM));
}

static tarn_status *allocate_outputs(call *c, graph *g) {
    for (int i = 0; i < c->outputs; i++) {
        size_t bytes = tensor_bytes(&c->out[i]);
        if (g->constants)
            TRY(constants_allocate(g->constants, bytes, &c->out[i].data));
        else if (!(c->out[i].data = region_alloc(g->memory, 1, bytes)))
            return cannot_allocate(bytes);
    }
    return NULL;
}

static tarn_status *run_once(const environment *env, call *c, graph *g, region *scratch) {
    if (call_writes_nothing(c))
        return allocate_outputs(c, g);

    /* Nothing made for this one run is worth keeping, and nothing is there to reorder layouts. */
    environment once = *env;
    once.weights = NULL;
    once.kernels = TARN_KERNELS_REFERENCE;
    step s = {.call = *c};
    const char *family;
    TRY(select_kernel(&once, scratch, &s, &family));
    if (s.is_view) {
        c->out[0].data = c->in[0].data;
        return NULL;
    }
    TRY(allocate_outputs(c, g));
    if (s.scratch_bytes)
        TRY(region_buffer(scratch, s.scratch_bytes, &s.scratch));
    s.text = g->memory;
    return s.run(&s);
}

tarn_status *fold_call(const environment *env, call *c, graph *g, region *scratch) {
    constancy lifetime = g->constants ? MODEL_CONSTANT : PLAN_CONSTANT;
    /* A view of a weight is still a weight: it lasts as long, and may be as misaligned. */
    bool weight = c->inputs && c->in[0].constancy == MODEL_CONSTANT;
    const void *source = weight ? c->in[0].data : NULL;
    tarn_status *status = run_once(env, c, g, scratch);
    for (int i = 0; i < c->outputs; i++)
        c->out[i].constancy = weight && c->out[i].data == source ? MODEL_CONSTANT : lifetime;
    return status;
}

static tarn_status *fold_node(const environment *env, graph *g, node *n, int64_t *budget,
                              region *scratch) {
    call c;
    TRY(node_call(n, scratch, &c));
    for (int i = 0; i < n->inputs; i++) {
        if (n->in[i] && !edge_is_constant(n->in[i]))
            return NULL;
    }
    TRY(node_infer(n, scratch, &c));
    int64_t bytes = 0;
    for (int i = 0; i < c.outputs && !op_has_engine(n->op, "reshape"); i++)
        bytes += (int64_t)tensor_bytes(&c.out[i]);
    if (bytes > *budget)
        return NULL;
    *budget -= bytes;
    TRY(fold_call(env, &c, g, scratch));
    for (int i = 0; i < n->outputs; i++) {
        if (n->out[i]) {
            n->out[i]->tensor = c.out[i];
            n->out[i]->producer = NULL;
            constants_hold(g->constants, &c.out[i]);
        }
    }
    for (int i = 0; i < n->inputs; i++)
        graph_drop_constant(g, n->in[i]);
    n->op = NULL;
    return NULL;
}

static tarn_status *fold_nodes(const environment *env, graph *g, int64_t *budget,
                               bool spares_weights) {
    for (size_t i = 0; i < g->nodes.count; i++) {
        node *n = graph_node(g, i);
        if (!can_fold(n) || (spares_weights && dequantises_weights(n)))
            continue;
        region scratch = {0};
        tarn_status *status = fold_node(env, g, n, budget, &scratch);
        region_free(&scratch);
        if (tarn_status_code(status) == TARN_OUT_OF_MEMORY)
            return node_error(n, status);
        /* The node may lie in a branch that is never taken. If it runs, it fails again then. */
        tarn_status_free(status);
    }
    graph_tidy(g);
    return NULL;
}

tarn_status *fold_constants(const environment *env, graph *g, int64_t *budget) {
    bool spares_weights = env->kernels != TARN_KERNELS_REFERENCE && !device_is_gpu(env->device);
    TRY(fold_nodes(env, g, budget, spares_weights));
    bool spared = false;
    for (size_t i = 0; spares_weights && i < g->nodes.count; i++)
        spared |= dequantises_weights(graph_node(g, i));
    if (!spared)
        return NULL;
    region scratch = {0};
    tarn_status *status = keep_weights_narrow(g, &scratch);
    region_free(&scratch);
    TRY(status);
    return fold_nodes(env, g, budget, false);
}

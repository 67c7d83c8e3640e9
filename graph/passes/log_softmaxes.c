/* d = x - max(x);  y = d - log(sum(exp(d))), along one axis. */
#include "graph/ops/math/reduce.h"
#include "graph/ops/nn/softmax.h"
#include "graph/passes/passes.h"
#include "graph/passes/patterns.h"

/* The axes of a reduction that keeps them; else 0. Takes NULL. */
static uint32_t kept_axes(const node *reduction) {
    const reduce_params *p = reduction ? reduction->params : NULL;
    return p && p->keep_dims ? p->axes : 0;
}

/* Returns x, or NULL. */
static edge *match(const node *last, int64_t *axis) {
    const node *logarithm = made_by(last->in[1], "Log");
    const node *sum = logarithm ? made_by(logarithm->in[0], "ReduceSum") : NULL;
    const node *power = sum ? made_by(sum->in[0], "Exp") : NULL;
    const node *shift = last->in[0]->producer;
    if (!power || power->in[0] != last->in[0] || !node_is(shift, "Sub"))
        return NULL;
    const node *largest = made_by(shift->in[1], "ReduceMax");
    uint32_t axes = kept_axes(largest);
    if (!axes || axes & (axes - 1) || axes != kept_axes(sum) || largest->in[0] != shift->in[0])
        return NULL;
    assume_settings(largest);
    assume_settings(sum);
    *axis = __builtin_ctz(axes);
    return shift->in[0];
}

tarn_status *recognise_log_softmaxes(graph *g) {
    for (size_t i = 0; i < g->nodes.count; i++) {
        node *n = graph_node(g, i);
        softmax_params params = {SOFTMAX_LOG};
        edge *x = node_is(n, "Sub") ? match(n, &params.axis) : NULL;
        if (!x)
            continue;
        TRY(become(g, n, op_find("", "LogSoftmax", NEWEST_OPSET), &params, &x, 1));
    }
    graph_tidy(g);
    return NULL;
}

#include "graph/passes/passes.h"

static tarn_status *(*const plan_passes[])(graph *g) = {
    fuse_transposed_pools, recognise_activations, recognise_layer_norms, recognise_log_softmaxes,
    fold_into_products,    pool_before_pointwise, fuse_epilogues,        fuse_shuffles,
};

tarn_status *optimise_plan(graph *g) {
    for (size_t i = 0; i < COUNT_OF(plan_passes); i++)
        TRY(plan_passes[i](g));
    return NULL;
}

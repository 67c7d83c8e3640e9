#include "graph/passes/passes.h"

tarn_status *fuse_patterns(graph *g, bool of_transformers) {
    TRY(remove_idle_nodes(g));
    TRY(recognise_activations(g));
    TRY(recognise_log_softmaxes(g));
    if (of_transformers) {
        TRY(recognise_norms(g));
        TRY(recognise_attention(g));
        TRY(recognise_rotations(g));
        TRY(recognise_gated_units(g));
    }
    TRY(fold_factors_into_products(g));
    TRY(pool_before_pointwise(g));
    return fuse_epilogues(g);
}

tarn_status *avoid_copies(graph *g) {
    TRY(fuse_transposed_pools(g));
    TRY(see_through_views(g));
    return fuse_shuffles(g);
}

#include "graph/ops/ml/trees.h"

#include "graph/parser.h"

#include <math.h>

#define TYPES (TYPES_FLOAT & ~TYPE(BFLOAT16))

enum { ANY_LENGTH = -1 };

static tarn_status *parse_column(parser *p, const char *name, type_set types, int64_t length,
                                 tensor *t) {
    *t = attr_tensor(p, name, types);
    REQUIRE(tensor_present(t), "attribute %s is required, but missing", name);
    return expect_vector(t, name, length == ANY_LENGTH ? tensor_count(t) : length);
}

static tarn_status *expect_below(int64_t value, const char *what, int64_t limit) {
    REQUIRE(value >= 0 && value < limit, "%s holds %" PRId64 "; expected 0 to %" PRId64, what,
            value, limit - 1);
    return NULL;
}

static tarn_status *parse_indices(parser *p, const char *name, int64_t length, int64_t limit,
                                  tensor *t) {
    TRY(parse_column(p, name, TYPE(INT64) | TYPE(UINT8), length, t));
    for (int64_t i = 0; i < tensor_count(t); i++)
        TRY(expect_below(tensor_integer(t, i), name, limit));
    return NULL;
}

static tarn_status *parse_branches(parser *p, tree_params *trees, int64_t count, bool side) {
    const char *name = side ? "nodes_truenodeids" : "nodes_falsenodeids";
    tensor next, to_leaf;
    TRY(parse_column(p, name, TYPE(INT64), count, &next));
    TRY(parse_indices(p, side ? "nodes_trueleafs" : "nodes_falseleafs", count, 2, &to_leaf));
    for (int64_t i = 0; i < count; i++) {
        tree_node *n = &trees->nodes[i];
        n->to_leaf[side] = tensor_integer(&to_leaf, i);
        n->next[side] = tensor_integer(&next, i);
        TRY(expect_below(n->next[side], name,
                         n->to_leaf[side] ? tensor_count(&trees->leaf_weights) : count));
    }
    return NULL;
}

static tarn_status *parse_members(parser *p, tree_node *nodes, int64_t count) {
    tensor listed = attr_tensor(p, "membership_values", TYPES);
    int64_t length = tensor_present(&listed) ? tensor_count(&listed) : 0, used = 0;
    double *members;
    NEW(parser_region(p), members, (size_t)length + 1);
    load_reals(tensor_strip(&listed, 0, 1), members, length);
    members[length] = NAN;
    for (int64_t i = 0; i < count; i++) {
        if (nodes[i].test != BRANCH_MEMBER)
            continue;
        REQUIRE(used < length, "membership_values has no set for node %" PRId64, i);
        nodes[i].members = members + used;
        while (!isnan(members[used]))
            used++;
        used++;
    }
    return NULL;
}

/* Takes away the nodes that nothing leads to, until none is left. */
static tarn_status *check_no_cycle(region *r, const tree_node *nodes, int64_t count) {
    int64_t *parents, *ready, found = 0;
    NEW(r, parents, (size_t)count);
    NEW(r, ready, (size_t)count);
    for (int64_t i = 0; i < 2 * count; i++) {
        if (!nodes[i / 2].to_leaf[i % 2])
            parents[nodes[i / 2].next[i % 2]]++;
    }
    for (int64_t i = 0; i < count; i++) {
        if (!parents[i])
            ready[found++] = i;
    }
    for (int64_t i = 0; i < 2 * found; i++) {
        const tree_node *n = &nodes[ready[i / 2]];
        if (!n->to_leaf[i % 2] && !--parents[n->next[i % 2]])
            ready[found++] = n->next[i % 2];
    }
    REQUIRE(found == count, "a tree has a cycle");
    return NULL;
}

static tarn_status *parse_nodes(parser *p, tree_params *trees) {
    tensor splits, tests, features;
    TRY(parse_column(p, "nodes_splits", TYPES, ANY_LENGTH, &splits));
    int64_t count = tensor_count(&splits);
    TRY(parse_indices(p, "nodes_modes", count, BRANCH_MEMBER + 1, &tests));
    TRY(parse_indices(p, "nodes_featureids", count, MAX_ELEMENTS, &features));
    TRY(parse_indices(p, "tree_roots", ANY_LENGTH, count, &trees->roots));
    tensor missing = attr_tensor(p, "nodes_missing_value_tracks_true", TYPE(INT64));
    TRY(expect_vector(&missing, "nodes_missing_value_tracks_true", count));
    attr_present(p, "nodes_hitrates");
    NEW(parser_region(p), trees->nodes, (size_t)count);
    for (int64_t i = 0; i < count; i++) {
        tree_node *n = &trees->nodes[i];
        n->test = (branch_test)tensor_integer(&tests, i);
        n->missing_is_true = tensor_present(&missing) && tensor_integer(&missing, i);
        n->feature = tensor_integer(&features, i);
        n->split = tensor_real(&splits, i);
        trees->features = max_i64(trees->features, n->feature + 1);
    }
    TRY(parse_branches(p, trees, count, false));
    TRY(parse_branches(p, trees, count, true));
    TRY(parse_members(p, trees->nodes, count));
    region scratch = {0};
    tarn_status *status = check_no_cycle(&scratch, trees->nodes, count);
    region_free(&scratch);
    return status;
}

static tarn_status *parse_trees(parser *p, void *params) {
    tree_params *trees = params;
    int64_t aggregate = attr_int(p, "aggregate_function", LEAVES_SUM);
    int64_t transform = attr_int(p, "post_transform", SCORE_NONE);
    TRY(expect_below(aggregate, "aggregate_function", LEAVES_MAX + 1));
    TRY(expect_below(transform, "post_transform", SCORE_PROBIT + 1));
    trees->aggregate = (leaf_aggregate)aggregate;
    trees->transform = (score_transform)transform;
    attr_require(p, "n_targets");
    trees->targets = attr_int(p, "n_targets", 0);
    TRY(expect_below(trees->targets, "n_targets", MAX_ELEMENTS));
    TRY(parse_column(p, "leaf_weights", TYPES, ANY_LENGTH, &trees->leaf_weights));
    TRY(parse_indices(p, "leaf_targetids", tensor_count(&trees->leaf_weights), trees->targets,
                      &trees->leaf_targets));
    return parse_nodes(p, trees);
}

static tarn_status *infer_trees(call *c) {
    const tree_params *p = c->params;
    TRY(expect_rank(&c->in[0], "the input", 2, 2));
    REQUIRE(c->in[0].shape.dims[1] >= p->features,
            "the input has %" PRId64 " features; the trees read %" PRId64, c->in[0].shape.dims[1],
            p->features);
    c->out[0].shape.dims[1] = p->targets;
    return NULL;
}

const op_def tree_ops[] = {
    {"TreeEnsemble", 5, 1, 1, TYPES, infer_trees, PARAMS(parse_trees, tree_params),
     .domain = "ai.onnx.ml"},
    {0},
};

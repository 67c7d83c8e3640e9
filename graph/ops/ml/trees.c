#include "graph/ops/ml/trees.h"

#include "graph/parser.h"

#include <math.h>
#include <stdlib.h>

#define TYPES (TYPES_FLOAT & ~TYPE(BFLOAT16))

tarn_status *trees_allocate(parser *p, tree_params *trees) {
    if (max_i64(trees->node_count, max_i64(trees->tree_count, trees->vote_count)) > MAX_TREE_ITEMS)
        return fail(TARN_LIMIT_EXCEEDED, "the trees are past the limit of 2^31 nodes or weights");
    NEW(parser_region(p), trees->nodes, (size_t)trees->node_count);
    NEW(parser_region(p), trees->order, (size_t)trees->node_count);
    NEW(parser_region(p), trees->roots, (size_t)trees->tree_count);
    NEW(parser_region(p), trees->votes, (size_t)trees->vote_count);
    return NULL;
}

/* Takes away the nodes that nothing leads to, until none is left. */
static tarn_status *sort_nodes(region *r, tree_params *trees) {
    uint32_t *parents, *ready;
    int64_t waiting = 0, sorted = 0;
    NEW(r, parents, (size_t)trees->node_count);
    NEW(r, ready, (size_t)trees->node_count);
    for (int64_t i = 0; i < 2 * trees->node_count; i++) {
        if (trees->nodes[i / 2].test != TREE_LEAF)
            parents[trees->nodes[i / 2].next[i % 2]]++;
    }
    for (int64_t i = trees->node_count - 1; i >= 0; i--) {
        if (!parents[i])
            ready[waiting++] = (uint32_t)i;
    }
    while (waiting) {
        const tree_node *n = &trees->nodes[trees->order[sorted++] = ready[--waiting]];
        for (int side = 0; side < 2 && n->test != TREE_LEAF; side++) {
            if (!--parents[n->next[side]])
                ready[waiting++] = n->next[side];
        }
    }
    REQUIRE(sorted == trees->node_count, "a tree has a cycle");
    return NULL;
}

tarn_status *trees_finish(parser *p, tree_params *trees, int64_t listed) {
    tensor features, missing = attr_tensor(p, "nodes_missing_value_tracks_true", TYPE(INT64));
    TRY(parse_vector(p, "nodes_featureids", TYPE(INT64), listed, &features));
    bool has_missing = tensor_present(&missing) && tensor_count(&missing);
    if (has_missing)
        TRY(expect_vector(&missing, "nodes_missing_value_tracks_true", listed));
    attr_present(p, "nodes_hitrates");
    for (int64_t i = 0; i < listed; i++) {
        tree_node *n = &trees->nodes[i];
        if (n->test == TREE_LEAF)
            continue;
        int64_t feature = tensor_integer(&features, i);
        TRY(expect_below(feature, "nodes_featureids", MAX_TREE_ITEMS));
        n->feature = (uint32_t)feature;
        /* NaN differs from everything. */
        n->missing_is_true = n->test == BRANCH_NEQ || (has_missing && tensor_integer(&missing, i));
        trees->features = max_i64(trees->features, feature + 1);
    }
    region scratch = {0};
    tarn_status *status = sort_nodes(&scratch, trees);
    region_free(&scratch);
    return status;
}

tarn_status *infer_trees(call *c) {
    const tree_params *p = c->params;
    TRY(infer_scores(c, &p->scoring));
    REQUIRE(feature_count(&c->in[0]) >= p->features,
            "the input has %" PRId64 " features; the trees read %" PRId64, feature_count(&c->in[0]),
            p->features);
    return NULL;
}

/* ---- TreeEnsemble. Its branches are the first nodes, and its leaves the rest. ---- */

static tarn_status *parse_indices(parser *p, const char *name, int64_t length, int64_t limit,
                                  tensor *t) {
    TRY(parse_vector(p, name, TYPE(INT64) | TYPE(UINT8), length, t));
    for (int64_t i = 0; i < tensor_count(t); i++)
        TRY(expect_below(tensor_integer(t, i), name, limit));
    return NULL;
}

static tarn_status *parse_links(parser *p, tree_params *trees, int64_t branches, bool side) {
    const char *name = side ? "nodes_truenodeids" : "nodes_falsenodeids";
    tensor next, to_leaf;
    TRY(parse_vector(p, name, TYPE(INT64), branches, &next));
    TRY(parse_indices(p, side ? "nodes_trueleafs" : "nodes_falseleafs", branches, 2, &to_leaf));
    for (int64_t i = 0; i < branches; i++) {
        int64_t index = tensor_integer(&next, i);
        bool leaf = tensor_integer(&to_leaf, i);
        TRY(expect_below(index, name, leaf ? trees->vote_count : branches));
        trees->nodes[i].next[side] = (uint32_t)(leaf ? branches + index : index);
    }
    return NULL;
}

static int by_value(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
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
        int64_t first = used;
        while (!isnan(members[used]))
            used++;
        qsort(members + first, (size_t)(used++ - first), sizeof *members, by_value);
        nodes[i].members = members + first;
    }
    return NULL;
}

static tarn_status *parse_nodes(parser *p, tree_params *trees) {
    tensor splits, tests, roots, weights, targets;
    TRY(parse_vector(p, "leaf_weights", TYPES, ANY_LENGTH, &weights));
    TRY(parse_vector(p, "nodes_splits", TYPES, ANY_LENGTH, &splits));
    int64_t branches = tensor_count(&splits), leaves = tensor_count(&weights);
    TRY(parse_indices(p, "leaf_targetids", leaves, trees->scoring.count, &targets));
    TRY(parse_indices(p, "nodes_modes", branches, BRANCH_MEMBER + 1, &tests));
    TRY(parse_indices(p, "tree_roots", ANY_LENGTH, branches, &roots));
    trees->node_count = branches + leaves;
    trees->tree_count = tensor_count(&roots);
    trees->vote_count = leaves;
    TRY(trees_allocate(p, trees));
    for (int64_t i = 0; i < branches; i++)
        trees->nodes[i] = (tree_node){.split = tensor_real(&splits, i),
                                      .test = (uint8_t)tensor_integer(&tests, i)};
    for (int64_t i = 0; i < leaves; i++) {
        trees->nodes[branches + i] =
            (tree_node){.first_vote = (uint32_t)i, .votes = 1, .test = TREE_LEAF};
        trees->votes[i] = (tree_vote){tensor_real(&weights, i) + 0.0, tensor_integer(&targets, i)};
    }
    for (int64_t i = 0; i < trees->tree_count; i++)
        trees->roots[i] = (uint32_t)tensor_integer(&roots, i);
    TRY(parse_links(p, trees, branches, false));
    TRY(parse_links(p, trees, branches, true));
    TRY(parse_members(p, trees->nodes, branches));
    return trees_finish(p, trees, branches);
}

static tarn_status *parse_ensemble(parser *p, void *params) {
    tree_params *trees = params;
    int64_t aggregate = attr_int(p, "aggregate_function", LEAVES_SUM);
    int64_t transform = attr_int(p, "post_transform", SCORE_NONE);
    TRY(expect_below(aggregate, "aggregate_function", LEAVES_MAX + 1));
    TRY(expect_below(transform, "post_transform", SCORE_PROBIT + 1));
    trees->aggregate = (leaf_aggregate)aggregate;
    trees->scoring.transform = (score_transform)transform;
    attr_require(p, "n_targets");
    trees->scoring.count = attr_int(p, "n_targets", 0);
    TRY(expect_below(trees->scoring.count, "n_targets", MAX_TREE_ITEMS));
    return parse_nodes(p, trees);
}

static tarn_status *infer_ensemble(call *c) {
    TRY(expect_rank(&c->in[0], "the input", 2, 2));
    TRY(infer_trees(c));
    c->out[0].type = c->in[0].type;
    return NULL;
}

const op_def tree_ops[] = {
    {"TreeEnsemble", 5, 1, 1, TYPES, infer_ensemble, PARAMS(parse_ensemble, tree_params),
     .engine = "trees", ML},
    {0},
};

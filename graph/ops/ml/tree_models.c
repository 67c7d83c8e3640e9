/* TreeEnsembleClassifier and TreeEnsembleRegressor, which name a node by its tree's number and its
 * own. A tree's first node is its root. */
#include "base/map.h"
#include "graph/ops/ml/trees.h"
#include "graph/parser.h"

#include <stdio.h>

typedef struct node_name {
    int64_t tree, node;
} node_name;

typedef struct directory {
    region memory;
    node_name *names;
    int64_t count;
    map roots; /* from a tree's number to the name of its first node */
    /* From a name to its address. It is left empty if each tree's nodes count up from 0. */
    map all;
    const node_name *last_root;
} directory;

static tarn_status *index_names(directory *d) {
    bool counted = true;
    for (node_name *name = d->names; name < d->names + d->count; name++) {
        bool same_tree = name > d->names && name->tree == name[-1].tree;
        bool is_root = !same_tree && !map_get(&d->roots, &name->tree, sizeof name->tree);
        if (is_root)
            TRY(map_put(&d->memory, &d->roots, &name->tree, sizeof name->tree, name));
        counted = counted && (is_root ? !name->node : same_tree && name->node == name[-1].node + 1);
    }
    for (node_name *name = d->names; !counted && name < d->names + d->count; name++) {
        REQUIRE(!map_get(&d->all, name, sizeof *name),
                "tree %" PRId64 " has node %" PRId64 " twice", name->tree, name->node);
        TRY(map_put(&d->memory, &d->all, name, sizeof *name, name));
    }
    return NULL;
}

static const node_name *root_of(directory *d, int64_t tree) {
    if (!d->last_root || d->last_root->tree != tree)
        d->last_root = map_get(&d->roots, &tree, sizeof tree);
    return d->last_root;
}

static tarn_status *find_node(directory *d, node_name name, const char *what, uint32_t *index) {
    const node_name *found = NULL, *root = root_of(d, name.tree);
    if (d->all.count)
        found = map_get(&d->all, &name, sizeof name);
    else if (root && name.node >= 0 && name.node < d->count - (root - d->names))
        found = root + name.node;
    REQUIRE(found && found->tree == name.tree,
            "%s names node %" PRId64 " of tree %" PRId64 ", which does not exist", what, name.node,
            name.tree);
    *index = (uint32_t)(found - d->names);
    return NULL;
}

static tarn_status *parse_names(parser *p, directory *d) {
    tensor trees, nodes;
    TRY(parse_vector(p, "nodes_treeids", TYPE(INT64), ANY_LENGTH, &trees));
    d->count = tensor_count(&trees);
    TRY(parse_vector(p, "nodes_nodeids", TYPE(INT64), d->count, &nodes));
    NEW(&d->memory, d->names, (size_t)d->count);
    for (int64_t i = 0; i < d->count; i++)
        d->names[i] = (node_name){tensor_integer(&trees, i), tensor_integer(&nodes, i)};
    return index_names(d);
}

/* A list of floats, or its twin that may hold doubles. It is not present if both are empty. */
static tarn_status *parse_reals(parser *p, const char *name, tensor *t) {
    char twin[32];
    snprintf(twin, sizeof twin, "%s_as_tensor", name);
    tensor forms[] = {attr_tensor(p, name, TYPE(FLOAT32)), attr_tensor(p, twin, TYPES_FLOAT)};
    *t = (tensor){.shape = {1, {0}}};
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        if (!tensor_present(&forms[i]) || !tensor_count(&forms[i]))
            continue;
        REQUIRE(!tensor_present(t), "it has both %s and %s", name, twin);
        *t = forms[i];
    }
    return expect_rank(t, name, 1, 1);
}

static tarn_status *parse_test(tarn_string mode, uint8_t *test) {
    static const char *const names[] = {
        "BRANCH_LEQ", "BRANCH_LT",  "BRANCH_GTE",        "BRANCH_GT",
        "BRANCH_EQ",  "BRANCH_NEQ", [TREE_LEAF] = "LEAF"};
    for (*test = 0; *test <= TREE_LEAF; ++*test) {
        const char *name = names[*test];
        if (name && strlen(name) == mode.size && !memcmp(name, mode.data, mode.size))
            return NULL;
    }
    return fail(TARN_INVALID_MODEL, "nodes_modes holds \"%.*s\", which is not a mode",
                (int)min_i64((int64_t)mode.size, 40), mode.size ? mode.data : "");
}

static tarn_status *parse_nodes(parser *p, directory *d, tree_params *trees) {
    static const char *const links[] = {"nodes_falsenodeids", "nodes_truenodeids"};
    tensor modes, splits, next[2];
    TRY(parse_vector(p, "nodes_modes", TYPE(STRING), d->count, &modes));
    TRY(parse_reals(p, "nodes_values", &splits));
    REQUIRE(tensor_count(&splits) == d->count,
            "nodes_values has %" PRId64 " values; expected %" PRId64, tensor_count(&splits),
            d->count);
    for (int side = 0; side < 2; side++)
        TRY(parse_vector(p, links[side], TYPE(INT64), d->count, &next[side]));
    attr_present(p, "nodes_hitrates_as_tensor");
    for (int64_t i = 0, found = 0; i < d->count; i++) {
        tree_node *n = &trees->nodes[i];
        int64_t tree = d->names[i].tree;
        if (root_of(d, tree) == &d->names[i])
            trees->roots[found++] = (uint32_t)i;
        TRY(parse_test(((const tarn_string *)modes.data)[i], &n->test));
        n->split = tensor_real(&splits, i);
        for (int side = 0; side < 2 && n->test != TREE_LEAF; side++)
            TRY(find_node(d, (node_name){tree, tensor_integer(&next[side], i)}, links[side],
                          &n->next[side]));
    }
    return trees_finish(p, trees, d->count);
}

/* The lists that give weights to leaves, and what they turn out to hold. */
typedef struct ballot {
    const char *names[4]; /* of the three lists of integers, and the weights */
    tensor trees, nodes, targets, weights;
    bool has_negative, has_several_targets;
} ballot;

static tarn_status *parse_ballot(parser *p, int64_t targets, ballot *b) {
    TRY(parse_reals(p, b->names[3], &b->weights));
    int64_t count = tensor_count(&b->weights);
    TRY(parse_vector(p, b->names[0], TYPE(INT64), count, &b->trees));
    TRY(parse_vector(p, b->names[1], TYPE(INT64), count, &b->nodes));
    TRY(parse_vector(p, b->names[2], TYPE(INT64), count, &b->targets));
    int64_t first = count ? tensor_integer(&b->targets, 0) : 0;
    for (int64_t i = 0; i < count; i++) {
        int64_t target = tensor_integer(&b->targets, i);
        TRY(expect_below(target, b->names[2], targets));
        b->has_negative |= tensor_real(&b->weights, i) < 0;
        b->has_several_targets |= target != first;
    }
    return NULL;
}

/* Sorts the votes by leaf. Most of a forest's are zeros, of which a sum needs only a leaf's first.
 * Old converters also gave weights to branches, which mean nothing. */
static tarn_status *hand_out_votes(parser *p, directory *d, const ballot *b, tree_params *trees) {
    const uint32_t unused = UINT32_MAX;
    int64_t count = tensor_count(&b->weights);
    bool drops_zeros = !b->has_negative && trees->aggregate <= LEAVES_SUM;
    uint32_t *leaves;
    NEW(&d->memory, leaves, (size_t)count);
    for (int64_t i = 0; i < count; i++) {
        node_name name = {tensor_integer(&b->trees, i), tensor_integer(&b->nodes, i)};
        TRY(find_node(d, name, b->names[1], &leaves[i]));
        tree_node *n = &trees->nodes[leaves[i]];
        if (n->test != TREE_LEAF || (drops_zeros && n->votes && tensor_real(&b->weights, i) == 0))
            leaves[i] = unused;
        else
            n->votes++;
    }
    for (tree_node *n = trees->nodes; n < trees->nodes + trees->node_count; n++) {
        if (n->test != TREE_LEAF)
            continue;
        n->first_vote = (uint32_t)trees->vote_count;
        trees->vote_count += n->votes;
        n->votes = 0;
    }
    NEW(parser_region(p), trees->votes, (size_t)trees->vote_count);
    for (int64_t i = 0; i < count; i++) {
        if (leaves[i] == unused)
            continue;
        tree_node *n = &trees->nodes[leaves[i]];
        trees->votes[n->first_vote + n->votes++] =
            (tree_vote){tensor_real(&b->weights, i) + 0.0, tensor_integer(&b->targets, i)};
    }
    return NULL;
}

static tarn_status *read_trees(parser *p, directory *d, ballot *b, tree_params *trees) {
    TRY(parse_names(p, d));
    trees->node_count = d->count;
    trees->tree_count = (int64_t)d->roots.count;
    TRY(trees_allocate(p, trees));
    TRY(parse_nodes(p, d, trees));
    TRY(parse_ballot(p, trees->scoring.count, b));
    TRY(expect_below(tensor_count(&b->weights), "the number of weights", MAX_TREE_ITEMS));
    return hand_out_votes(p, d, b, trees);
}

static tarn_status *parse_model(parser *p, ballot *b, tree_params *trees) {
    TRY(parse_reals(p, "base_values", &trees->base));
    int64_t bases = tensor_count(&trees->base), targets = trees->scoring.count;
    bool binary = tensor_present(&trees->scoring.labels) && targets == 2;
    REQUIRE(!bases || bases == targets || (binary && bases == 1),
            "base_values has %" PRId64 " values; expected %" PRId64, bases, targets);
    directory d = {0};
    tarn_status *status = read_trees(p, &d, b, trees);
    region_free(&d.memory);
    return status;
}

static tarn_status *parse_regressor(parser *p, void *params) {
    tree_params *trees = params;
    static const leaf_aggregate aggregates[] = {LEAVES_SUM, LEAVES_AVERAGE, LEAVES_MIN, LEAVES_MAX};
    trees->aggregate = aggregates[attr_choice(p, "aggregate_function", "SUM|AVERAGE|MIN|MAX")];
    attr_require(p, "n_targets");
    trees->scoring.count = attr_int(p, "n_targets", 1);
    TRY(expect_below(trees->scoring.count, "n_targets", MAX_TREE_ITEMS));
    trees->scoring.transform = transform_for_targets(parse_transform(p), trees->scoring.count);
    ballot b = {{"target_treeids", "target_nodeids", "target_ids", "target_weights"}};
    return parse_model(p, &b, trees);
}

static tarn_status *parse_classifier(parser *p, void *params) {
    tree_params *trees = params;
    scoring *s = &trees->scoring;
    TRY(parse_either(p, "classlabels_int64s", "classlabels_strings", &s->labels));
    s->count = tensor_count(&s->labels);
    s->transform = parse_transform(p);
    trees->aggregate = LEAVES_SUM;
    ballot b = {{"class_treeids", "class_nodeids", "class_ids", "class_weights"}};
    TRY(parse_model(p, &b, trees));
    if (s->count != 2 || b.has_several_targets)
        return NULL;
    /* Converters write a binary classifier with weights for one class. Their sum speaks for the
     * second: as a probability if none is negative, and else as a margin. */
    s->by_threshold = true;
    s->decider = tensor_count(&b.targets) ? tensor_integer(&b.targets, 0) : 0;
    s->threshold = b.has_negative ? 0 : 0.5;
    int64_t *bases = &trees->base.shape.dims[0];
    if (s->decider == 0 && *bases < 2)
        scoring_pair(s, b.has_negative ? PAIR_NEGATIVE : PAIR_COMPLEMENT);
    /* ONNX Runtime leaves out the base value of the class that has no weights. */
    else if (*bases == 2 - s->decider)
        --*bases;
    return NULL;
}

const op_def tree_model_ops[] = {
    {"TreeEnsembleClassifier", 1, 1, 1, TYPES_FEATURE, infer_trees,
     PARAMS(parse_classifier, tree_params), .engine = "trees", .max_outputs = 2, ML},
    {"TreeEnsembleRegressor", 1, 1, 1, TYPES_FEATURE, infer_trees,
     PARAMS(parse_regressor, tree_params), .engine = "trees", ML},
    {0},
};

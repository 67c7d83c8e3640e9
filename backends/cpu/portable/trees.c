#include "graph/ops/ml/trees.h"

#include "backends/backend.h"

#include <math.h>

static bool is_member(const double *members, double x) {
    while (!isnan(*members) && *members != x)
        members++;
    return *members == x;
}

static bool passes(const tree_node *n, double x) {
    if (isnan(x))
        return n->missing_is_true;
    switch (n->test) {
    case BRANCH_LEQ:
        return x <= n->split;
    case BRANCH_LT:
        return x < n->split;
    case BRANCH_GTE:
        return x >= n->split;
    case BRANCH_GT:
        return x > n->split;
    case BRANCH_EQ:
        return x == n->split;
    case BRANCH_NEQ:
        return x != n->split;
    default:
        return is_member(n->members, x);
    }
}

static int64_t find_leaf(const tree_params *p, int64_t tree, const tensor *x, int64_t row) {
    const tree_node *n = &p->nodes[tensor_integer(&p->roots, tree)];
    for (;;) {
        bool side = passes(n, tensor_real(x, row * x->shape.dims[1] + n->feature));
        if (n->to_leaf[side])
            return n->next[side];
        n = &p->nodes[n->next[side]];
    }
}

/* A target that no leaf adds to scores 0. */
static void score_row(const tree_params *p, const tensor *x, int64_t row, double *scores) {
    bool extreme = p->aggregate == LEAVES_MIN || p->aggregate == LEAVES_MAX;
    int64_t trees = tensor_count(&p->roots);
    for (int64_t t = 0; t < p->targets; t++)
        scores[t] = extreme ? NAN : 0;
    for (int64_t tree = 0; tree < trees; tree++) {
        int64_t leaf = find_leaf(p, tree, x, row);
        double weight = tensor_real(&p->leaf_weights, leaf);
        double *score = &scores[tensor_integer(&p->leaf_targets, leaf)];
        if (extreme)
            *score = p->aggregate == LEAVES_MIN ? fmin(*score, weight) : fmax(*score, weight);
        else
            *score += p->aggregate == LEAVES_AVERAGE ? weight / (double)trees : weight;
    }
    for (int64_t t = 0; extreme && t < p->targets; t++)
        scores[t] = isnan(scores[t]) ? 0 : scores[t];
}

static void softmax(double *scores, int64_t count, bool keep_zeros) {
    double most = -INFINITY, sum = 0;
    for (int64_t t = 0; t < count; t++)
        most = keep_zeros && scores[t] == 0 ? most : fmax(most, scores[t]);
    for (int64_t t = 0; t < count; t++) {
        scores[t] = keep_zeros && scores[t] == 0 ? 0 : exp(scores[t] - most);
        sum += scores[t];
    }
    for (int64_t t = 0; sum != 0 && t < count; t++)
        scores[t] /= sum;
}

/* The normal distribution's quantile, by bisection. */
static double probit(double probability) {
    if (!(probability > 0 && probability < 1))
        return probability == 0 ? -INFINITY : probability == 1 ? INFINITY : NAN;
    double x = 0;
    for (int halving = 0; halving < 56; halving++) {
        double below = erfc(-x / M_SQRT2) / 2;
        x += ldexp(20, -halving) * ((below < probability) - (below > probability));
    }
    return x;
}

static tarn_status *run_trees(step *s) {
    const tree_params *p = s->call.params;
    double *scores = s->scratch;
    for (int64_t row = 0; row < s->call.in[0].shape.dims[0]; row++) {
        score_row(p, &s->call.in[0], row, scores);
        if (p->transform == SCORE_SOFTMAX || p->transform == SCORE_SOFTMAX_ZERO)
            softmax(scores, p->targets, p->transform == SCORE_SOFTMAX_ZERO);
        for (int64_t t = 0; t < p->targets; t++) {
            if (p->transform == SCORE_LOGISTIC)
                scores[t] = 1 / (1 + exp(-scores[t]));
            if (p->transform == SCORE_PROBIT)
                scores[t] = probit(scores[t]);
        }
        store_reals(tensor_strip(&s->call.out[0], row * p->targets, 1), scores, p->targets);
    }
    return NULL;
}

static tarn_status *prepare_trees(prepare_context *context, step *s) {
    (void)context;
    s->scratch_bytes = (size_t)((const tree_params *)s->call.params)->targets * sizeof(double);
    s->run = run_trees;
    return NULL;
}

const kernel portable_tree_kernels[] = {
    {"TreeEnsemble", prepare_trees},
    {0},
};

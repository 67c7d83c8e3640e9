#include "backends/backend.h"
#include "backends/cpu/support/scores.h"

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

static tarn_status *run_trees(step *s) {
    const tree_params *p = s->call.params;
    const tensor *x = &s->call.in[0];
    double *totals = s->scratch;
    for (int64_t row = 0; row < feature_rows(x); row++) {
        for (int64_t t = 0; t < p->scoring.count; t++)
            totals[t] = votes_start(p->aggregate);
        for (int64_t tree = 0; tree < p->tree_count; tree++) {
            const tree_node *n = &p->nodes[p->roots[tree]];
            while (n->test != TREE_LEAF)
                n = &p->nodes[n->next[passes(n,
                                             tree_input(x, row * feature_count(x) + n->feature))]];
            for (uint32_t v = n->first_vote; v < n->first_vote + n->votes; v++)
                votes_add(p->aggregate, &totals[p->votes[v].target], p->votes[v].weight);
        }
        votes_write(&s->call, row, totals);
    }
    return NULL;
}

static tarn_status *prepare_trees(prepare_context *context, step *s) {
    (void)context;
    const tree_params *p = s->call.params;
    s->scratch_bytes = (size_t)scoring_width(&p->scoring) * sizeof(double);
    s->run = run_trees;
    return NULL;
}

const kernel reference_tree_kernels[] = {
    {"trees", prepare_trees},
    {0},
};

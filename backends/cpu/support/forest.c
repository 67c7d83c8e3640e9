#include "backends/cpu/support/forest.h"

#include "backends/cpu/support/scores.h"
#include "base/map.h"

#include <stdlib.h>

/* ---- Keys. Those of numbers lie strictly between these two. ---- */

#define LOWEST_KEY 0u
#define HIGHEST_KEY UINT32_MAX

/* Consecutive floats have consecutive keys, and the two zeros the same one. */
static uint32_t float_key(float x) {
    uint32_t bits, middle = 1u << 31;
    memcpy(&bits, &x, sizeof bits);
    uint32_t sign = 0 - (bits >> 31);
    return middle + (((bits & ~middle) ^ sign) - sign);
}

/* Even for a split, and odd for what lies between two. */
static uint32_t rank_key(const forest *f, double x) {
    const double *at = f->splits;
    for (int64_t left = f->split_count; left > 1; left -= left / 2)
        at += at[left / 2 - 1] < x ? left / 2 : 0;
    return (uint32_t)(2 * (at - f->splits) + 1 + (*at <= x) + (*at < x));
}

void forest_keys(const forest *f, const tensor *x, int64_t row, uint64_t *keys) {
    int64_t first = row * feature_count(x);
    keys[0] = 0;
    for (int64_t i = 1; i < f->column_count; i++) {
        int64_t at = first + f->columns[i].feature;
        double value = x->type == TARN_FLOAT32 ? ((const float *)x->data)[at] : tree_input(x, at);
        uint32_t key = f->splits ? rank_key(f, value) : float_key((float)value);
        keys[i] = (uint64_t)(isnan(value) ? f->columns[i].missing_key : key) << f->column_bits;
    }
}

/* The highest key of an input that is below the split, or else not above it. */
static uint32_t bound_of(const forest *f, double split, bool below) {
    if (f->splits)
        return rank_key(f, split) - below;
    float nearest = (float)split;
    return float_key(nearest) - (below ? nearest >= split : nearest > split);
}

static int by_value(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* The numbers that a branch compares with. NaN is none. */
static int64_t splits_of(const tree_node *n, const double **splits) {
    *splits = n->test == BRANCH_MEMBER ? n->members : &n->split;
    if (n->test != BRANCH_MEMBER)
        return n->test != TREE_LEAF && !isnan(n->split);
    int64_t count = 0;
    while (!isnan(n->members[count]))
        count++;
    return count;
}

/* ---- Laying out ---- */

typedef struct builder {
    const tree_params *p;
    forest *f;
    region *memory;
    region scratch;
    bool ranks;
    int64_t split_total, most_splits;
    uint32_t *bounds; /* of the branch in hand */
    /* For each node: its first pair's slot, and its own slot less the distance. */
    uint32_t *places;
    uint64_t *heads;
    bool overflows;
} builder;

static tarn_status *rank_splits(builder *b) {
    double *all;
    int64_t count = 1; /* a zero, so that there is always one */
    NEW(&b->scratch, all, (size_t)b->split_total + 1);
    for (int64_t i = 0; i < b->p->node_count; i++) {
        const double *splits;
        for (int64_t k = splits_of(&b->p->nodes[i], &splits); k > 0; k--)
            all[count++] = splits[k - 1];
    }
    qsort(all, (size_t)count, sizeof *all, by_value);
    int64_t distinct = 1;
    for (int64_t i = 1; i < count; i++) {
        if (all[i] != all[distinct - 1])
            all[distinct++] = all[i];
    }
    NEW(b->memory, b->f->splits, (size_t)distinct);
    memcpy(b->f->splits, all, (size_t)distinct * sizeof *all);
    b->f->split_count = distinct;
    return NULL;
}

/* A branch as rising bounds, at each of which its result flips. */
typedef struct ranges {
    int64_t count;
    bool lowest_result;
    uint32_t missing_key;
} ranges;

static int64_t bound_count(const tree_node *n) {
    const double *splits;
    int64_t count = splits_of(n, &splits) * (n->test >= BRANCH_EQ ? 2 : 1);
    /* With the same result at both ends, NaN may need a range of its own. */
    bool outer_result = n->test == BRANCH_NEQ;
    return count % 2 ? count : max_i64(count + (n->missing_is_true != outer_result), 1);
}

static ranges find_ranges(const builder *b, const tree_node *n) {
    const double *splits;
    int64_t count = splits_of(n, &splits), used = 0;
    ranges r = {bound_count(n), n->test == BRANCH_NEQ || (count && n->test <= BRANCH_LT)};
    for (int64_t i = 0; i < count; i++) {
        /* A member that is listed twice gets an empty range. */
        bool repeats = i && splits[i] == splits[i - 1];
        if (n->test != BRANCH_LEQ && n->test != BRANCH_GT)
            b->bounds[used++] = bound_of(b->f, splits[i], !repeats);
        if (n->test != BRANCH_LT && n->test != BRANCH_GTE)
            b->bounds[used++] = bound_of(b->f, splits[i], false);
    }
    b->bounds[used] = HIGHEST_KEY - 1;
    r.missing_key = n->missing_is_true == r.lowest_result ? LOWEST_KEY : HIGHEST_KEY;
    return r;
}

/* Gives each branch its column, as its head for now. */
static tarn_status *choose_columns(builder *b) {
    forest *f = b->f;
    map known = {0};
    forest_column *columns;
    NEW(&b->scratch, columns, (size_t)min_i64(b->p->node_count, 2 * b->p->features) + 2);
    f->column_count = 1;
    for (int64_t i = 0; i < b->p->node_count; i++) {
        const tree_node *n = &b->p->nodes[i];
        if (n->test == TREE_LEAF)
            continue;
        forest_column *wanted = &columns[f->column_count];
        *wanted = (forest_column){n->feature, find_ranges(b, n).missing_key};
        forest_column *found = map_get(&known, wanted, sizeof *wanted);
        if (!found) {
            TRY(map_put(&b->scratch, &known, wanted, sizeof *wanted, wanted));
            found = &columns[f->column_count++];
        }
        b->heads[i] = (uint64_t)(found - columns);
    }
    while ((int64_t)1 << f->column_bits < f->column_count)
        f->column_bits++;
    NEW(b->memory, f->columns, (size_t)f->column_count);
    memcpy(f->columns, columns, (size_t)f->column_count * sizeof *columns);
    return NULL;
}

enum { NO_TARGET = -1, SEVERAL_TARGETS = -2 };

static int32_t leaf_target(const tree_params *p, const tree_node *n) {
    const tree_vote *v = &p->votes[n->first_vote];
    if (!n->votes)
        return NO_TARGET;
    return n->votes == 1 && (float)v->weight == v->weight ? (int32_t)v->target : SEVERAL_TARGETS;
}

/* Sets tree_targets, if the trees allow it. */
static tarn_status *find_tree_targets(builder *b) {
    const tree_params *p = b->p;
    if (p->aggregate > LEAVES_SUM)
        return NULL;
    int32_t *targets;
    NEW(&b->scratch, targets, (size_t)p->node_count);
    for (int64_t i = p->node_count - 1; i >= 0; i--) {
        const tree_node *n = &p->nodes[p->order[i]];
        int32_t one = n->test == TREE_LEAF ? leaf_target(p, n) : targets[n->next[0]];
        int32_t other = n->test == TREE_LEAF ? one : targets[n->next[1]];
        if (one == SEVERAL_TARGETS || (one != other && one != NO_TARGET && other != NO_TARGET))
            return NULL;
        targets[p->order[i]] = one == NO_TARGET ? other : one;
    }
    NEW(b->memory, b->f->tree_targets, (size_t)p->tree_count);
    for (int64_t t = 0; t < p->tree_count; t++)
        b->f->tree_targets[t] = (uint32_t)max_i64(targets[p->roots[t]], 0);
    return NULL;
}

static void yield_weights(builder *b) {
    for (int64_t i = 0; i < b->p->node_count; i++) {
        const tree_node *n = &b->p->nodes[i];
        if (n->test != TREE_LEAF)
            continue;
        float weight = n->votes ? (float)b->p->votes[n->first_vote].weight : -0.0f;
        uint32_t bits;
        memcpy(&bits, &weight, sizeof bits);
        b->heads[i] = (uint64_t)bits << b->f->column_bits;
    }
}

/* Equal leaves share a list, so the pure leaves of a classifier need only one for each class. */
static tarn_status *yield_lists(builder *b) {
    const tree_params *p = b->p;
    map known = {0};
    forest_vote *lists, *end;
    NEW(&b->scratch, lists, (size_t)p->vote_count + 1);
    end = lists;
    *end++ = (forest_vote){votes_start(p->aggregate)}; /* for a leaf without votes */
    for (int64_t i = 0; i < p->node_count; i++) {
        const tree_node *n = &p->nodes[i];
        if (n->test != TREE_LEAF || !n->votes)
            continue;
        const tree_vote *votes = &p->votes[n->first_vote];
        forest_vote *found = map_get(&known, votes, n->votes * sizeof *votes);
        if (!found) {
            found = end;
            TRY(map_put(&b->scratch, &known, votes, n->votes * sizeof *votes, found));
            for (uint32_t v = 0; v < n->votes; v++)
                *end++ =
                    (forest_vote){votes[v].weight, (uint32_t)votes[v].target, v + 1 < n->votes};
        }
        b->heads[i] = (uint64_t)(found - lists) << b->f->column_bits;
    }
    NEW(b->memory, b->f->votes, (size_t)(end - lists));
    memcpy(b->f->votes, lists, (size_t)(end - lists) * sizeof *lists);
    return NULL;
}

static void write_slot(builder *b, uint32_t slot, uint64_t head, uint32_t pair) {
    uint64_t distance = pair ? pair - slot : 0;
    b->overflows |= (distance + 1) >> (32 - b->f->column_bits) != 0;
    b->f->slots[slot] = distance << (32 + b->f->column_bits) | head;
}

/* A binary search of bounds [begin, end) of node `index`, with one pair for each from `pair` on.
 * Returns the head of the slot that leads to it. */
static uint64_t write_search(builder *b, uint32_t index, bool lowest_result, int64_t begin,
                             int64_t end, uint32_t pair) {
    int64_t middle = (begin + end) / 2;
    uint32_t below = pair + 2, above = below + 2 * (uint32_t)(middle - begin);
    for (uint32_t side = 0; side < 2; side++) {
        int64_t first = side ? middle + 1 : begin, last = side ? end : middle;
        uint32_t next = b->p->nodes[index].next[lowest_result ^ (first & 1)];
        uint32_t rest = side ? above : below;
        if (first == last)
            write_slot(b, pair + side, b->heads[next], b->places[next]);
        else
            write_slot(b, pair + side, write_search(b, index, lowest_result, first, last, rest),
                       rest);
    }
    return (uint64_t)(uint32_t)~b->bounds[middle] << b->f->column_bits | b->heads[index];
}

static tarn_status *write_slots(builder *b) {
    const tree_params *p = b->p;
    /* A root's own slot comes just before its pairs. It takes two, to keep pairs aligned. */
    uint32_t *root_slots;
    NEW(&b->scratch, root_slots, (size_t)p->node_count);
    for (int64_t t = 0; t < p->tree_count; t++)
        root_slots[p->roots[t]] = 1;
    int64_t used = 2; /* place 0 stands for a leaf */
    for (int64_t i = 0; i < p->node_count; i++) {
        uint32_t index = p->order[i];
        if (root_slots[index]) {
            root_slots[index] = (uint32_t)used + 1;
            used += 2;
        }
        if (p->nodes[index].test != TREE_LEAF) {
            b->places[index] = (uint32_t)used;
            used += 2 * bound_count(&p->nodes[index]);
        }
    }
    if (used > UINT32_MAX)
        return NULL;
    TRY(region_buffer(b->memory, (size_t)used * sizeof(uint64_t), (void **)&b->f->slots));
    for (int64_t i = p->node_count - 1; i >= 0; i--) {
        uint32_t index = p->order[i];
        if (p->nodes[index].test != TREE_LEAF) {
            ranges r = find_ranges(b, &p->nodes[index]);
            b->heads[index] = write_search(b, index, r.lowest_result, 0, r.count, b->places[index]);
        }
        if (root_slots[index])
            write_slot(b, root_slots[index], b->heads[index], b->places[index]);
    }
    NEW(b->memory, b->f->roots, (size_t)p->tree_count);
    for (int64_t t = 0; t < p->tree_count; t++)
        b->f->roots[t] = root_slots[p->roots[t]];
    if (b->overflows)
        b->f->slots = NULL;
    return NULL;
}

static tarn_status *build(builder *b) {
    for (int64_t i = 0; i < b->p->node_count; i++) {
        const double *splits;
        int64_t count = splits_of(&b->p->nodes[i], &splits);
        b->split_total += count;
        b->most_splits = max_i64(b->most_splits, count);
    }
    if (b->split_total + b->p->node_count > MAX_TREE_ITEMS / 2)
        return NULL;
    NEW(&b->scratch, b->bounds, 2 * (size_t)b->most_splits + 1);
    NEW(&b->scratch, b->places, (size_t)b->p->node_count);
    NEW(&b->scratch, b->heads, (size_t)b->p->node_count);
    if (b->ranks)
        TRY(rank_splits(b));
    TRY(choose_columns(b));
    TRY(find_tree_targets(b));
    if (b->f->tree_targets)
        yield_weights(b);
    else
        TRY(yield_lists(b));
    return write_slots(b);
}

static tarn_status *pack_forest(const packing *p, void *target) {
    builder *b = p->context;
    b->f = memset(target, 0, sizeof(forest));
    tarn_status *status = build(b);
    region_free(&b->scratch);
    return status;
}

tarn_status *forest_for(prepare_context *context, const call *c, const forest **f) {
    const tree_params *p = c->params;
    /* The cache is locked while it packs, so the forest's arrays can go in its region. */
    builder b = {p, .memory = context->weights ? &context->weights->memory : context->memory,
                 .ranks = c->in[0].type == TARN_FLOAT64};
    tensor source = {TARN_UINT8, .constancy = MODEL_CONSTANT, .data = p->nodes};
    const char *format = b.ranks ? "forest of ranks" : "forest";
    void *packed;
    TRY(weights_pack(context->weights, context->memory,
                     &(packing){&source, format, strlen(format), sizeof(forest), pack_forest, &b},
                     &packed));
    *f = packed;
    return (*f)->slots ? NULL : declined();
}

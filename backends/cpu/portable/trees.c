/* Takes several walks at once through backends/cpu/support/forest.h, so that their loads overlap:
 * several rows through one tree or, with few rows, one row through several trees. Either way a
 * row's votes are added in the trees' order, so no result depends on the batch or the threads. */
#include "backends/cpu/support/cpu.h"
#include "backends/cpu/support/forest.h"
#include "backends/cpu/support/scores.h"
#include "backends/cpu/support/scratch.h"
#include "base/parallel.h"

enum {
    WALKS = 8, /* as many as x86 has registers for */
    MOST_BLOCK_ROWS = 512,
    FEWEST_ROWS = 2 * WALKS, /* to walk by rows */
    WALK_COST = 64,          /* for parallel_for */
};

#define EACH_WALK(w) _Pragma("GCC unroll 8") for (int w = 0; w < WALKS; w++)

typedef struct forest_run {
    const step *step;
    const tree_params *p;
    const forest *f;
    int64_t rows, block_rows, width;
    /* In scratch, and for each thread that takes rows: a block's keys and totals. Where threads
     * take trees, the yields of one row. */
    size_t keys, totals, yields;
} forest_run;

/* Moves each of `at` down to a leaf, and gives the yields. */
static inline __attribute__((always_inline)) void
walk(const forest *f, const uint64_t **at, const uint64_t *const *keys, uint32_t *yields) {
    int bits = f->column_bits, shift = bits + 32;
    uint64_t mask = ((uint64_t)1 << bits) - 1, moved;
    do {
        moved = 0;
        EACH_WALK(w) {
            uint64_t distance = (*at[w] + keys[w][*at[w] & mask]) >> shift;
            at[w] += distance;
            moved |= distance;
        }
    } while (moved);
    EACH_WALK(w) {
        yields[w] = (uint32_t)(*at[w] >> bits);
    }
}

static inline float weight_of(uint32_t yield) {
    float weight;
    memcpy(&weight, &yield, sizeof weight);
    return weight;
}

static inline void add_list(leaf_aggregate aggregate, const forest_vote *v, double *totals) {
    do
        votes_add(aggregate, &totals[v->target], v->weight);
    while (v++->more);
}

static void start_totals(const forest_run *r, double *totals, int64_t rows) {
    for (int64_t i = 0; i < rows * r->width; i++)
        totals[i] = votes_start(r->p->aggregate);
}

/* ---- Several rows through one tree ---- */

static __attribute__((noinline)) void walk_rows(const forest *f, int64_t tree,
                                                const uint64_t *const *keys, int64_t rows,
                                                uint32_t *yields) {
    const uint64_t *root = f->slots + f->roots[tree];
    for (int64_t row = 0; row < rows; row += WALKS) {
        const uint64_t *at[WALKS];
        EACH_WALK(w) {
            at[w] = root;
        }
        walk(f, at, keys + row, yields + row);
    }
}

static void score_block(const forest_run *r, int64_t first, int64_t rows, int thread) {
    const forest *f = r->f;
    int64_t width = r->width, share = thread * r->block_rows;
    uint64_t *keys = (uint64_t *)scratch_at(r->step, r->keys) + share * f->column_count;
    double *totals = (double *)scratch_at(r->step, r->totals) + share * width;
    const uint64_t *row_keys[MOST_BLOCK_ROWS];
    uint32_t yields[MOST_BLOCK_ROWS];
    for (int64_t row = 0; row < rows; row++)
        forest_keys(f, &r->step->call.in[0], first + row, keys + row * f->column_count);
    /* Spare walks repeat the last row. */
    for (int64_t row = 0; row < round_up(rows, WALKS); row++)
        row_keys[row] = keys + min_i64(row, rows - 1) * f->column_count;
    start_totals(r, totals, rows);
    for (int64_t tree = 0; tree < r->p->tree_count; tree++) {
        walk_rows(f, tree, row_keys, rows, yields);
        if (f->tree_targets) {
            double *total = totals + f->tree_targets[tree];
            for (int64_t row = 0; row < rows; row++)
                total[row * width] += weight_of(yields[row]);
        } else {
            for (int64_t row = 0; row < rows; row++)
                add_list(r->p->aggregate, &f->votes[yields[row]], totals + row * width);
        }
    }
    for (int64_t row = 0; row < rows; row++)
        votes_write(&r->step->call, first + row, totals + row * width);
}

static void score_blocks(void *context, int64_t begin, int64_t end, int thread) {
    const forest_run *r = context;
    for (int64_t row = begin; row < end; row += r->block_rows)
        score_block(r, row, min_i64(r->block_rows, end - row), thread);
}

static tarn_status *run_by_rows(step *s) {
    forest_run *r = s->state;
    r->step = s;
    parallel_for_groups(r->rows, r->block_rows, r->p->tree_count * WALK_COST, score_blocks, r);
    return NULL;
}

/* ---- One row through several trees ---- */

static void walk_trees(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const forest_run *r = context;
    const forest *f = r->f;
    const uint64_t *row_keys = scratch_at(r->step, r->keys);
    uint32_t *yields = scratch_at(r->step, r->yields);
    int64_t last = r->p->tree_count - 1;
    for (int64_t tree = begin * WALKS; tree < end * WALKS; tree += WALKS) {
        const uint64_t *at[WALKS], *keys[WALKS];
        EACH_WALK(w) {
            at[w] = f->slots + f->roots[min_i64(tree + w, last)];
            keys[w] = row_keys;
        }
        walk(f, at, keys, yields + tree);
    }
}

static tarn_status *run_by_trees(step *s) {
    forest_run *r = s->state;
    const forest *f = r->f;
    const uint32_t *yields = scratch_at(s, r->yields);
    double *totals = scratch_at(s, r->totals);
    int64_t trees = r->p->tree_count;
    r->step = s;
    for (int64_t row = 0; row < r->rows; row++) {
        forest_keys(f, &s->call.in[0], row, scratch_at(s, r->keys));
        parallel_for(ceil_div(trees, WALKS), (int64_t)WALKS * WALK_COST, walk_trees, r);
        start_totals(r, totals, 1);
        for (int64_t tree = 0; tree < trees; tree++) {
            if (f->tree_targets)
                totals[f->tree_targets[tree]] += weight_of(yields[tree]);
            else
                add_list(r->p->aggregate, &f->votes[yields[tree]], totals);
        }
        votes_write(&s->call, row, totals);
    }
    return NULL;
}

static tarn_status *prepare_trees(prepare_context *context, step *s) {
    forest_run *r;
    NEW(context->memory, r, 1);
    TRY(forest_for(context, &s->call, &r->f));
    r->p = s->call.params;
    r->rows = feature_rows(&s->call.in[0]);
    r->width = scoring_width(&r->p->scoring);
    int64_t threads = parallel_threads(), held_rows = 1;
    if (r->rows >= FEWEST_ROWS) {
        /* Each block reads the whole forest, so it is as large as the cache allows. */
        int64_t fit = context->cpu->l2 / 2 / ((r->f->column_count + r->width) * 8);
        int64_t rows = min_i64(ceil_div(r->rows, threads), fit);
        r->block_rows = round_up(clamp_i64(rows, 1, MOST_BLOCK_ROWS), WALKS);
        held_rows = threads * r->block_rows;
        s->run = run_by_rows;
        s->detail = "trees_by_rows";
    } else {
        TRY(scratch_reserve(s, 1, round_up(r->p->tree_count, WALKS), sizeof(uint32_t), &r->yields));
        s->run = run_by_trees;
        s->detail = "trees_by_trees";
    }
    s->state = r;
    TRY(scratch_reserve(s, held_rows, r->f->column_count, sizeof(uint64_t), &r->keys));
    return scratch_reserve(s, held_rows, r->width, sizeof(double), &r->totals);
}

const kernel portable_tree_kernels[] = {
    {"trees", prepare_trees},
    {0},
};

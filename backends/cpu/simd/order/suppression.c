/* NonMaxSuppression. Each candidate, the best first, meets a vector of the kept boxes at a time. */
#include "backends/cpu/support/suppression.h"

#include "backends/cpu/simd/order/keys.h"
#include "backends/cpu/simd/spans.h"
#include "backends/cpu/support/sort.h"
#include "base/parallel.h"

/* LANES boxes. A lane that has none overlaps nothing. */
typedef struct boxes {
    float low[2][LANES], high[2][LANES], area[LANES];
} boxes;

typedef struct job {
    const suppressor *suppressor;
    char *memory;
    size_t thread_bytes;
} job;

static bool is_suppressed(const box *b, const boxes *kept, int64_t count, float limit) {
    vfloat area = vsplat(box_area(b));
    for (const boxes *end = kept + ceil_div(count, LANES); kept < end; kept++) {
        vfloat sides[2];
        UNROLLED for (int a = 0; a < 2; a++) sides[a] =
            vmin(vsplat(b->high[a]), vload(kept->high[a])) -
            vmax(vsplat(b->low[a]), vload(kept->low[a]));
        vfloat both = sides[0] * sides[1];
        if (vany((sides[0] > 0) & (sides[1] > 0) &
                 (both / (area + vload(kept->area) - both) > limit)))
            return true;
    }
    return false;
}

static void keep(const box *b, boxes *kept, int64_t index) {
    boxes *group = kept + index / LANES;
    int64_t lane = index % LANES;
    if (!lane)
        *group = (boxes){0};
    for (int a = 0; a < 2; a++) {
        group->low[a][lane] = b->low[a];
        group->high[a][lane] = b->high[a];
    }
    group->area[lane] = box_area(b);
}

static int64_t list_candidates(const float *scores, int64_t length, float limit, keyed *items) {
    int64_t count = 0;
    FOR_VECTORS(length, {
        vfloat v = vload_lanes(scores + i, n);
        /* The first test fails only for NaN. */
        vint passes = (v >= -INFINITY) & ~(v <= limit) & (vlane_numbers() < (int32_t)n);
        vint keys = float_keys((vint)v, 0, 0);
        for (unsigned lanes = vmask_bits(passes); lanes; lanes &= lanes - 1)
            items[count++] =
                (keyed){falling_key(keys[__builtin_ctz(lanes)]), i + __builtin_ctz(lanes)};
    });
    return count;
}

/* Brings about `wanted` of the best to the front, both parts in their order, and counts them. */
static int64_t bring_forward(keyed *items, keyed *spare, int64_t count, int64_t wanted) {
    enum { SAMPLES = 32 };
    keyed samples[SAMPLES];
    if (count < 4 * wanted)
        return count;
    for (int64_t i = 0; i < SAMPLES; i++)
        samples[i] = items[i * count / SAMPLES];
    uint64_t bound = sort_keyed(samples, spare, SAMPLES)[wanted * SAMPLES / count + 1].key;
    int64_t front = 0, back = 0;
    for (int64_t i = 0; i < count; i++) {
        keyed next = items[front] = spare[back] = items[i];
        front += next.key <= bound;
        back += next.key > bound;
    }
    memcpy(items + front, spare, (size_t)back * sizeof *items);
    return front;
}

static void select_rows(void *context, int64_t begin, int64_t end, int thread) {
    const job *j = context;
    const suppressor *s = j->suppressor;
    keyed *items = (keyed *)(j->memory + (size_t)thread * j->thread_bytes);
    boxes *kept = (boxes *)(items + 2 * s->boxes);
    for (int64_t row = begin; row < end; row++) {
        int64_t count = list_candidates(suppressor_scores(s, row), s->boxes, s->score_limit, items);
        int64_t front = bring_forward(items, items + count, count, 2 * s->most + 64);
        const keyed *best = sort_keyed(items, items + count, front);
        int64_t chosen = 0;
        for (int64_t i = 0; i < count && chosen < s->most; i++) {
            if (i == front)
                best = sort_keyed(items + front, items + count + front, count - front) - front;
            box next = suppressor_box(s, row, best[i].index);
            if (is_suppressed(&next, kept, chosen, s->overlap_limit))
                continue;
            keep(&next, kept, chosen);
            s->selected[row * s->most + chosen++] = best[i].index;
        }
        s->counts[row] = chosen;
    }
}

static tarn_status *evaluate_suppression(evaluation *e) {
    suppressor s;
    TRY(suppressor_start(e, &s));
    job j = {&s, .thread_bytes = 2 * (size_t)s.boxes * sizeof(keyed) +
                                 (size_t)ceil_div(s.most, LANES) * sizeof(boxes)};
    void *memory;
    TRY(region_buffer(e->memory, (size_t)min_i64(parallel_threads(), s.rows) * j.thread_bytes,
                      &memory));
    j.memory = memory;
    parallel_for(s.rows, 4 * s.boxes, select_rows, &j);
    return suppressor_finish(e, &s);
}

const kernel SIMD(suppression_kernels)[] = {
    {"NonMaxSuppression", .evaluate = evaluate_suppression},
    {0},
};

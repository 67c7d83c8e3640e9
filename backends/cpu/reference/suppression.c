/* NonMaxSuppression. */
#include "backends/cpu/support/suppression.h"

#include <stdlib.h>

typedef struct candidate {
    float score;
    int64_t index;
} candidate;

/* Equal scores keep the order of their boxes. */
static int best_first(const void *left, const void *right) {
    const candidate *a = left, *b = right;
    if (a->score != b->score)
        return a->score < b->score ? 1 : -1;
    return (a->index > b->index) - (a->index < b->index);
}

/* Intersection over union. */
static float overlap(const box *a, const box *b) {
    box both;
    for (int i = 0; i < 2; i++) {
        both.low[i] = a->low[i] > b->low[i] ? a->low[i] : b->low[i];
        both.high[i] = a->high[i] < b->high[i] ? a->high[i] : b->high[i];
        if (both.high[i] <= both.low[i])
            return 0;
    }
    return box_area(&both) / (box_area(a) + box_area(b) - box_area(&both));
}

static void select_boxes(const suppressor *s, int64_t row, candidate *candidates, box *kept) {
    const float *scores = suppressor_scores(s, row);
    int64_t count = 0, chosen = 0;
    for (int64_t i = 0; i < s->boxes; i++) {
        if (!isnan(scores[i]) && !(scores[i] <= s->score_limit))
            candidates[count++] = (candidate){scores[i], i};
    }
    qsort(candidates, (size_t)count, sizeof(candidate), best_first);
    for (int64_t i = 0; i < count && chosen < s->most; i++) {
        box next = suppressor_box(s, row, candidates[i].index);
        bool suppressed = false;
        for (int64_t k = 0; k < chosen && !suppressed; k++)
            suppressed = overlap(&next, &kept[k]) > s->overlap_limit;
        if (!suppressed) {
            kept[chosen] = next;
            s->selected[row * s->most + chosen++] = candidates[i].index;
        }
    }
    s->counts[row] = chosen;
}

static tarn_status *evaluate_suppression(evaluation *e) {
    suppressor s;
    candidate *candidates;
    box *kept;
    TRY(suppressor_start(e, &s));
    NEW(e->memory, candidates, s.rows ? (size_t)s.boxes : 0);
    NEW(e->memory, kept, s.rows ? (size_t)s.most : 0);
    for (int64_t row = 0; row < s.rows; row++)
        select_boxes(&s, row, candidates, kept);
    return suppressor_finish(e, &s);
}

const kernel reference_suppression_kernels[] = {
    {"NonMaxSuppression", .evaluate = evaluate_suppression},
    {0},
};

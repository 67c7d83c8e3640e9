/* NonMaxSuppression. */
#include "backends/cpu/support/value_parts.h"
#include "graph/ops/nn/boxes.h"

#include <math.h>
#include <stdlib.h>

enum { BOXES, SCORES, MOST_PER_CLASS, OVERLAP_LIMIT, SCORE_LIMIT, INPUT_COUNT };

typedef struct candidate {
    float score;
    int64_t index;
} candidate;

typedef struct box {
    float low[2];
    float high[2];
} box;

typedef struct suppressor {
    tensor in[INPUT_COUNT];
    bool centred;
    int64_t most;
    float overlap_limit;
    float score_limit; /* NaN for none */
    candidate *candidates;
    box *kept;
} suppressor;

/* Equal scores keep the order of their boxes. */
static int best_first(const void *left, const void *right) {
    const candidate *a = left, *b = right;
    if (a->score != b->score)
        return a->score < b->score ? 1 : -1;
    return (a->index > b->index) - (a->index < b->index);
}

static box read_box(const float *v, bool centred) {
    box b;
    for (int a = 0; a < 2; a++) {
        b.low[a] = centred ? v[a] - v[a + 2] / 2 : fminf(v[a], v[a + 2]);
        b.high[a] = centred ? v[a] + v[a + 2] / 2 : fmaxf(v[a], v[a + 2]);
    }
    return b;
}

static float area(const box *b) {
    return (b->high[0] - b->low[0]) * (b->high[1] - b->low[1]);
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
    return area(&both) / (area(a) + area(b) - area(&both));
}

/* For one class of one image. Writes the offsets in `scores` of those it keeps, and counts them. */
static int64_t select_boxes(const suppressor *s, int64_t row, int64_t *selected) {
    int64_t count = s->in[SCORES].shape.dims[2], image = row / s->in[SCORES].shape.dims[1];
    const float *scores = (const float *)s->in[SCORES].data + row * count;
    const float *boxes = (const float *)s->in[BOXES].data + image * count * 4;
    int64_t candidates = 0, kept = 0;
    for (int64_t i = 0; i < count; i++) {
        if (!isnan(scores[i]) && !(scores[i] <= s->score_limit))
            s->candidates[candidates++] = (candidate){scores[i], i};
    }
    qsort(s->candidates, (size_t)candidates, sizeof(candidate), best_first);
    for (int64_t i = 0; i < candidates && kept < s->most; i++) {
        box next = read_box(boxes + 4 * s->candidates[i].index, s->centred);
        bool suppressed = false;
        for (int64_t k = 0; k < kept && !suppressed; k++)
            suppressed = overlap(&next, &s->kept[k]) > s->overlap_limit;
        if (!suppressed) {
            s->kept[kept] = next;
            selected[kept++] = row * count + s->candidates[i].index;
        }
    }
    return kept;
}

static tarn_status *read_inputs(const evaluation *e, suppressor *s) {
    static const char *const names[] = {"boxes", "scores", "max_output_boxes_per_class",
                                        "iou_threshold", "score_threshold"};
    double values[INPUT_COUNT] = {[SCORE_LIMIT] = NAN};
    for (int i = 0; i < INPUT_COUNT; i++) {
        tensor *t = &s->in[i];
        TRY(tensor_input(e, i, names[i], i == MOST_PER_CLASS ? TYPE(INT64) : TYPE(FLOAT32), t));
        TRY(i <= SCORES ? expect_rank(t, names[i], 3, 3) : expect_scalar(t, names[i]));
        if (i > SCORES && tensor_present(t))
            values[i] = tensor_real(t, 0);
    }
    const int64_t *dims = s->in[SCORES].shape.dims;
    TRY(expect_shape(&s->in[BOXES], "boxes", &(shape){3, {dims[0], dims[2], 4}}));
    s->most = (int64_t)fmax(fmin(values[MOST_PER_CLASS], (double)dims[2]), 0);
    s->overlap_limit = (float)values[OVERLAP_LIMIT];
    s->score_limit = (float)values[SCORE_LIMIT];
    REQUIRE(s->overlap_limit >= 0 && s->overlap_limit <= 1,
            "iou_threshold is %g; it must be from 0 to 1", s->overlap_limit);
    return NULL;
}

static tarn_status *evaluate_suppression(evaluation *e) {
    suppressor s = {.centred = ((const suppression_params *)e->node->params)->centred};
    TRY(read_inputs(e, &s));
    const int64_t *dims = s.in[SCORES].shape.dims;
    int64_t rows = s.most ? dims[0] * dims[1] : 0, count = 0, *selected = NULL;
    if (rows) {
        NEW(e->memory, s.candidates, (size_t)dims[2]);
        NEW(e->memory, s.kept, (size_t)s.most);
        NEW(e->memory, selected, (size_t)(rows * s.most));
    }
    for (int64_t row = 0; row < rows; row++)
        count += select_boxes(&s, row, selected + count);
    TRY(value_new_tensor(TARN_INT64, &(shape){2, {count, 3}}, &e->out[0]));
    for (int64_t i = 0; i < count; i++)
        unravel_index(selected[i], dims, 3, (int64_t *)e->out[0]->tensor.data + 3 * i);
    return NULL;
}

const kernel portable_suppression_kernels[] = {
    {"NonMaxSuppression", .evaluate = evaluate_suppression},
    {0},
};

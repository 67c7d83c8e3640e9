#include "backends/cpu/support/suppression.h"

#include "backends/cpu/support/value_parts.h"
#include "graph/ops/nn/boxes.h"

enum { BOXES, SCORES, MOST_PER_CLASS, OVERLAP_LIMIT, SCORE_LIMIT, INPUT_COUNT };

tarn_status *suppressor_start(const evaluation *e, suppressor *s) {
    static const char *const names[] = {"boxes", "scores", "max_output_boxes_per_class",
                                        "iou_threshold", "score_threshold"};
    tensor in[INPUT_COUNT];
    double values[INPUT_COUNT] = {[SCORE_LIMIT] = NAN};
    for (int i = 0; i < INPUT_COUNT; i++) {
        tensor *t = &in[i];
        TRY(tensor_input(e, i, names[i], i == MOST_PER_CLASS ? TYPE(INT64) : TYPE(FLOAT32), t));
        TRY(i <= SCORES ? expect_rank(t, names[i], 3, 3) : expect_scalar(t, names[i]));
        if (i > SCORES && tensor_present(t))
            values[i] = tensor_real(t, 0);
    }
    const int64_t *dims = in[SCORES].shape.dims;
    TRY(expect_shape(&in[BOXES], "boxes", &(shape){3, {dims[0], dims[2], 4}}));
    int64_t most = (int64_t)fmax(fmin(values[MOST_PER_CLASS], (double)dims[2]), 0);
    *s = (suppressor){in[BOXES].data,
                      in[SCORES].data,
                      most ? dims[0] * dims[1] : 0,
                      dims[1],
                      dims[2],
                      ((const suppression_params *)e->node->params)->centred,
                      most,
                      (float)values[OVERLAP_LIMIT],
                      (float)values[SCORE_LIMIT]};
    REQUIRE(s->overlap_limit >= 0 && s->overlap_limit <= 1,
            "iou_threshold is %g; it must be from 0 to 1", s->overlap_limit);
    void *memory;
    TRY(region_buffer(e->memory, (size_t)(s->rows * (most + 1)) * sizeof(int64_t), &memory));
    s->counts = memory;
    s->selected = s->counts + s->rows;
    return NULL;
}

box suppressor_box(const suppressor *s, int64_t row, int64_t index) {
    const float *v = s->corners + 4 * (row / s->classes * s->boxes + index);
    box b;
    for (int a = 0; a < 2; a++) {
        b.low[a] = s->centred ? v[a] - v[a + 2] / 2 : fminf(v[a], v[a + 2]);
        b.high[a] = s->centred ? v[a] + v[a + 2] / 2 : fmaxf(v[a], v[a + 2]);
    }
    return b;
}

tarn_status *suppressor_finish(evaluation *e, const suppressor *s) {
    int64_t total = 0;
    for (int64_t row = 0; row < s->rows; row++)
        total += s->counts[row];
    TRY(value_new_tensor(TARN_INT64, &(shape){2, {total, 3}}, &e->out[0]));
    int64_t *out = e->out[0]->tensor.data;
    for (int64_t row = 0; row < s->rows; row++) {
        for (int64_t i = 0; i < s->counts[row]; i++) {
            *out++ = row / s->classes;
            *out++ = row % s->classes;
            *out++ = s->selected[row * s->most + i];
        }
    }
    return NULL;
}

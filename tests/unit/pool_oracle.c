#include "tests/unit/pool_oracle.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

void *new_array(int64_t count, size_t size) {
    void *array = calloc((size_t)count + 1, size);
    if (!array)
        abort();
    return array;
}

pool_answer answer_new(const shape *s) {
    int64_t count = shape_count(s);
    return (pool_answer){*s, new_array(count, sizeof(double)), new_array(count, sizeof(int64_t)),
                         new_array(count, sizeof(double))};
}

void answer_free(pool_answer *answer) {
    free(answer->values);
    free(answer->indices);
    free(answer->magnitudes);
}

static int64_t last_tap(const tarn_pool_axis *w, int64_t output) {
    return output * w->stride - w->pad_begin + (w->kernel - 1) * w->dilation;
}

pool_case oracle_explicit(const pool_case *c) {
    pool_case plain = *c;
    plain.auto_pad = NULL;
    for (int i = 0; c->auto_pad && i < c->axis_count; i++) {
        tarn_pool_axis *w = &plain.axes[i];
        w->pad_begin = w->pad_end = 0;
        if (!strcmp(c->auto_pad, "VALID"))
            continue;
        plain.ceil_mode = false;
        /* Pads each side in turn until the last window that starts on the input fits. */
        int64_t length = c->input.dims[w->axis], last = (length - 1) / w->stride;
        bool at_end = !strcmp(c->auto_pad, "SAME_UPPER");
        for (; last_tap(w, last) >= length + w->pad_end; at_end = !at_end)
            ++*(at_end ? &w->pad_end : &w->pad_begin);
    }
    return plain;
}

static int64_t count_windows(const tarn_pool_axis *w, int64_t length, bool ceil_mode) {
    int64_t limit = length + w->pad_end + (ceil_mode ? w->stride - 1 : 0), count = 0;
    if (last_tap(w, -1) >= limit)
        return -1;
    while (last_tap(w, count) < limit)
        count++;
    bool starts_outside = (count - 1) * w->stride - w->pad_begin >= length;
    return count - (ceil_mode && count > 0 && starts_outside);
}

shape oracle_shape(const pool_case *c) {
    pool_case plain = oracle_explicit(c);
    shape s = c->input;
    for (int i = 0; i < c->axis_count; i++) {
        const tarn_pool_axis *w = &plain.axes[i];
        s.dims[w->axis] = count_windows(w, s.dims[w->axis], plain.ceil_mode);
    }
    return s;
}

/* The real taps of one output, as row-major offsets in ascending order. */
typedef struct tap_list {
    tarn_pool_axis axes[MAX_RANK];
    const pool_case *pool;
    int64_t output[MAX_RANK];
    int64_t *offsets;
    int64_t count;
    int64_t padded_count; /* with the taps in the padding, but not those beyond it */
} tap_list;

static tap_list start_taps(const pool_case *c) {
    pool_case plain = oracle_explicit(c);
    tap_list t = {.pool = c, .offsets = new_array(shape_count(&c->input), sizeof(int64_t))};
    for (int a = 0; a < MAX_RANK; a++)
        t.axes[a] = (tarn_pool_axis){.kernel = 1, .stride = 1, .dilation = 1};
    for (int i = 0; i < c->axis_count; i++)
        t.axes[plain.axes[i].axis] = plain.axes[i];
    return t;
}

static void visit_taps(tap_list *t, int a, int64_t offset, bool real) {
    if (a == t->pool->input.rank) {
        t->padded_count++;
        if (real)
            t->offsets[t->count++] = offset;
        return;
    }
    const tarn_pool_axis *w = &t->axes[a];
    int64_t length = t->pool->input.dims[a];
    for (int64_t j = 0; j < w->kernel; j++) {
        int64_t at = t->output[a] * w->stride - w->pad_begin + j * w->dilation;
        if (at < length + w->pad_end)
            visit_taps(t, a + 1, offset * length + at, real && at >= 0 && at < length);
    }
}

static void find_taps(tap_list *t, const shape *out, int64_t o) {
    for (int a = out->rank - 1; a >= 0; a--) {
        t->output[a] = o % out->dims[a];
        o /= out->dims[a];
    }
    t->count = t->padded_count = 0;
    visit_taps(t, 0, 0, true);
}

static int64_t winner(const tap_list *t, const double *x) {
    int64_t best = -1;
    for (int64_t k = 0; k < t->count; k++) {
        int64_t at = t->offsets[k];
        if (best < 0 || isnan(x[at]) || x[at] > x[best])
            best = at;
    }
    return best;
}

static double divisor(const tap_list *t) {
    return (double)(t->pool->count_include_pad ? t->padded_count : t->count);
}

static int64_t column_major_index(const shape *s, int64_t offset) {
    int64_t spatial = 0, plane = 1;
    for (int a = s->rank - 1; a >= 2; a--) {
        spatial = spatial * s->dims[a] + offset % s->dims[a];
        offset /= s->dims[a];
        plane *= s->dims[a];
    }
    return offset * plane + spatial;
}

static void answer_max(const tap_list *t, const double *x, pool_answer *answer, int64_t o) {
    const pool_case *c = t->pool;
    int64_t best = winner(t, x);
    double lowest = c->type == TARN_UINT8 ? 0 : c->type == TARN_INT8 ? -128 : -INFINITY;
    answer->values[o] = best < 0 ? lowest : x[best];
    answer->indices[o] = best >= 0 && c->column_major ? column_major_index(&c->input, best) : best;
}

static void answer_sum(const tap_list *t, const double *x, pool_answer *answer, int64_t o) {
    const pool_case *c = t->pool;
    double sum = 0, magnitude = 0;
    for (int64_t k = 0; k < t->count; k++) {
        double value = x[t->offsets[k]];
        sum += c->kind == TARN_POOL_LP ? pow(fabs(value), c->p) : value;
        magnitude += fabs(value);
    }
    if (c->kind == TARN_POOL_LP) {
        answer->values[o] = answer->magnitudes[o] = pow(sum, 1 / c->p);
    } else if (t->count) {
        answer->values[o] = sum / divisor(t);
        answer->magnitudes[o] = magnitude / divisor(t);
    }
}

pool_answer oracle_forward(const pool_case *c, const double *x) {
    shape out = oracle_shape(c);
    pool_answer answer = answer_new(&out);
    tap_list t = start_taps(c);
    for (int64_t o = 0, count = shape_count(&out); o < count; o++) {
        find_taps(&t, &out, o);
        (c->kind == TARN_POOL_MAX ? answer_max : answer_sum)(&t, x, &answer, o);
    }
    free(t.offsets);
    return answer;
}

void oracle_backward(const pool_case *c, const double *x, const double *dy, double *dx) {
    shape out = oracle_shape(c);
    tap_list t = start_taps(c);
    for (int64_t o = 0, count = shape_count(&out); o < count; o++) {
        find_taps(&t, &out, o);
        if (c->kind == TARN_POOL_MAX && t.count)
            dx[winner(&t, x)] += dy[o];
        for (int64_t k = 0; c->kind == TARN_POOL_AVERAGE && k < t.count; k++)
            dx[t.offsets[k]] += dy[o] / divisor(&t);
    }
    free(t.offsets);
}

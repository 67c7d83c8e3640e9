#include "backends/cpu/simd/norm/group_norm.h"

#include "backends/cpu/simd/in_double.h"
#include "backends/cpu/simd/spans.h"
#include "base/parallel.h"
#include "graph/ops/nn/normalize.h"

/* Positions that are summed in float32 before their sum joins one in float64. */
enum { PIECE = 64 };

/* One sample, as [positions, channels]. Each array has an entry for each channel. */
typedef struct sample {
    const float *x;
    float *y;
    int64_t positions, channels;
    bool squares;
    double *sums; /* one array for each thread */
    float *centre, *scale, *bias;
} sample;

static void sum_range(void *context, int64_t begin, int64_t end, int thread) {
    const sample *s = context;
    int64_t channels = s->channels;
    double *sums = s->sums + thread * channels;
    for (int64_t first = begin; first < end; first += PIECE) {
        int64_t last = min_i64(first + PIECE, end);
        FOR_VECTORS(channels, {
            vfloat centre = vload_lanes(s->centre + i, n), sum = {0};
            for (int64_t position = first; position < last; position++) {
                vfloat distance = vload_lanes(s->x + position * channels + i, n) - centre;
                sum += s->squares ? distance * distance : distance;
            }
            for (int64_t lane = 0; lane < n; lane++)
                sums[i + lane] += sum[lane];
        });
    }
}

/* Leaves each channel's sum of distances from its centre, or of their squares, in `sums`. */
static void sum_channels(sample *s, bool squares) {
    int64_t entries = parallel_threads() * s->channels;
    memset(s->sums, 0, (size_t)entries * sizeof(double));
    s->squares = squares;
    /* One group, so that the order of the sums is the same in every run. */
    parallel_for_groups(s->positions, s->positions, s->channels, sum_range, s);
    for (int64_t i = s->channels; i < entries; i++)
        s->sums[i % s->channels] += s->sums[i];
}

static double group_sum(const sample *s, int64_t first, int64_t members) {
    double sum = 0;
    for (int64_t channel = first; channel < first + members; channel++)
        sum += s->sums[channel];
    return sum;
}

static void write_range(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const sample s = *(const sample *)context;
    for (int64_t at = begin * s.channels; at < end * s.channels; at += s.channels) {
        FOR_VECTORS(s.channels, {
            vfloat distance = vload_lanes(s.x + at + i, n) - vload_lanes(s.centre + i, n);
            vstore_lanes(s.y + at + i,
                         vfma(distance, vload_lanes(s.scale + i, n), vload_lanes(s.bias + i, n)),
                         n);
        });
    }
}

/* Normalises a group of the output in place. */
static void redo_group(const call *c, const sample *s, int64_t first) {
    const normalize_params *p = c->params;
    int64_t members = p->view.dims[2], step = p->scale.dims[1] != 1;
    int64_t given = step ? first : first / members;
    walk group = {2, {s->positions, members}, {{s->channels, 1}, {0, step}, {0, step}}};
    SIMD(normalize_in_double)
    (p, &group, s->y + first, (const float *)c->in[1].data + given,
     (const float *)c->in[2].data + given, s->y + first);
}

static double group_factor(const normalize_params *p, const sample *s, int64_t first) {
    int64_t members = p->view.dims[2];
    return normalize_factor(p, group_sum(s, first, members), members * s->positions);
}

static void normalize_sample(const call *c, sample *s) {
    const normalize_params *p = c->params;
    const float *scale = c->in[1].data, *bias = c->in[2].data;
    int64_t members = p->view.dims[2], count = members * s->positions;
    /* Measuring from a group's first element keeps a large mean from swamping the variation. */
    for (int64_t channel = 0; channel < s->channels; channel++)
        s->centre[channel] = s->x[channel - channel % members];
    sum_channels(s, false);
    for (int64_t first = 0; first < s->channels; first += members) {
        double mean = s->centre[first] + group_sum(s, first, members) / (double)count;
        for (int64_t channel = first; channel < first + members; channel++)
            s->centre[channel] = (float)mean;
    }
    sum_channels(s, true);
    for (int64_t first = 0; first < s->channels; first += members) {
        double factor = group_factor(p, s, first);
        /* The output may be the input, so a group that must be redone is first only copied. */
        bool sound = factor_is_sound(factor);
        for (int64_t channel = first; channel < first + members; channel++) {
            int64_t given = p->scale.dims[1] == 1 ? first / members : channel;
            s->centre[channel] = sound ? s->centre[channel] : 0;
            s->scale[channel] = sound ? (float)(factor * scale[given]) : 1;
            s->bias[channel] = sound ? bias[given] : 0;
        }
    }
    parallel_for(s->positions, s->channels, write_range, s);
    for (int64_t first = 0; first < s->channels; first += members) {
        if (!factor_is_sound(group_factor(p, s, first)))
            redo_group(c, s, first);
    }
}

static tarn_status *run_groups(step *s) {
    const call *c = &s->call;
    const shape *view = &((const normalize_params *)c->params)->view;
    sample one = {
        .positions = view->dims[3], .channels = shape_span(view, 1, 3), .sums = s->scratch};
    one.centre = (float *)(one.sums + parallel_threads() * one.channels);
    one.scale = one.centre + one.channels;
    one.bias = one.scale + one.channels;
    for (int64_t at = 0; at < tensor_count(c->out); at += one.positions * one.channels) {
        one.x = (const float *)c->in[0].data + at;
        one.y = (float *)c->out[0].data + at;
        normalize_sample(c, &one);
    }
    return NULL;
}

/* A norm along the last of three axes, with a scale and a bias for each place on the second, is an
 * instance norm. */
static bool is_instance_norm(const call *c) {
    const normalize_params *p = c->params;
    shape channels = {3, {1, c->in[0].shape.dims[1], 1}};
    return c->in[0].shape.rank == 3 && p->kind == NORMALIZE_STANDARD && p->axes == 1 << 2 &&
           shape_equal(&p->scale, &channels) && shape_equal(&p->bias, &channels) &&
           !tensor_present(call_output(c, 1)) && !tensor_present(call_output(c, 2));
}

tarn_status *SIMD(prepare_channels_last_groups)(prepare_context *context, step *s) {
    const tensor *x = &s->call.in[0];
    const normalize_params *p = s->call.params;
    if (x->type != TARN_FLOAT32 || x->layout != LAYOUT_CHANNELS_LAST ||
        layouts_coincide(&x->shape) || !(p->grouped || is_instance_norm(&s->call)))
        return declined();
    if (!p->grouped) {
        normalize_params *groups;
        NEW(context->memory, groups, 1);
        *groups = *p;
        groups->view = (shape){4, {p->view.dims[0], p->view.dims[1], 1, p->view.dims[2]}};
        s->call.params = groups;
    }
    step_use_layout(s, LAYOUT_CHANNELS_LAST);
    s->scratch_bytes = (size_t)x->shape.dims[1] *
                       ((size_t)parallel_threads() * sizeof(double) + 3 * sizeof(float));
    s->in_place_inputs = INPUT(0);
    s->detail = "group_norm";
    s->run = run_groups;
    return NULL;
}

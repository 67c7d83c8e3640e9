/* Engine "normalize" on float32, where each statistic covers neighbouring elements. */
#include "graph/ops/nn/normalize.h"
#include "backends/cpu/simd/in_double.h"
#include "backends/cpu/simd/norm/group_norm.h"
#include "backends/cpu/simd/spans.h"
#include "base/parallel.h"

static const float *data_or(const call *c, int input, const float *neutral) {
    return tensor_present(call_input(c, input)) ? c->in[input].data : neutral;
}

static void normalize_range(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    static const float one = 1, zero = 0;
    const normalizer *z = context;
    const normalize_params *p = z->call->params;
    const walk *w = &z->covered;
    const float *scales = data_or(z->call, 1, &one), *biases = data_or(z->call, 2, &zero);
    fold spread = p->kind == NORMALIZE_L1 ? FOLD_ABS : FOLD_SQUARE;
    const cursor first_run = cursor_start(w, 0, z->count);
    for (int64_t index = begin; index < end; index++) {
        cursor group = cursor_start(&z->kept, index, end);
        const float *in = (const float *)z->call->in[0].data + group.offset[0];
        float *out = (float *)z->call->out[0].data + group.offset[0];
        /* Measuring from the first element keeps a large mean from swamping the variation. */
        float origin = isfinite(in[0]) ? in[0] : 0;
        double mean =
            normalize_is_centred(p)
                ? origin + SIMD(fold_span)(FOLD_SUM, in, z->count, origin) / (double)z->count
                : 0;
        float centre = (float)mean;
        double found = normalize_factor(p, SIMD(fold_span)(spread, in, z->count, centre), z->count);
        if (!factor_is_sound(found)) {
            statistics exact = SIMD(normalize_in_double)(p, w, in, scales + group.offset[1],
                                                         biases + group.offset[2], out);
            normalize_report(z->call, index, exact.centre, exact.factor);
            continue;
        }
        float factor = (float)found;
        for (cursor c = first_run; c.length; cursor_next(w, &c)) {
            vfloat room[2];
            operand scale =
                operand_from(scales + group.offset[1] + c.offset[1], walk_step(w, 1), &room[0]);
            operand bias =
                operand_from(biases + group.offset[2] + c.offset[2], walk_step(w, 2), &room[1]);
            const float *x = in + c.offset[0];
            float *y = out + c.offset[0];
            FOR_VECTORS(c.length, {
                vfloat v = (vload_lanes(x + i, n) - centre) * factor;
                vstore_lanes(y + i, vfma(v, operand_load(scale, i, n), operand_load(bias, i, n)),
                             n);
            });
        }
        normalize_report(z->call, index, mean, factor);
    }
}

static tarn_status *run_normalize(step *s) {
    normalizer *z = s->state;
    z->call = &s->call;
    parallel_for(walk_count(&z->kept), 3 * z->count, normalize_range, z);
    return NULL;
}

static tarn_status *prepare_normalize(prepare_context *context, step *s) {
    const call *c = &s->call;
    if (c->in[0].type != TARN_FLOAT32 || c->out[0].type != TARN_FLOAT32 || step_has_empty_input(s))
        return declined();
    normalizer *z;
    NEW(context->memory, z, 1);
    normalizer_start(z, c);
    if (walk_count(&z->kept) > 1 && walk_step(&z->kept, 0) < z->count)
        return declined();
    s->in_place_inputs = INPUT(0);
    s->state = z;
    s->run = run_normalize;
    return NULL;
}

const kernel SIMD(normalize_kernels)[] = {
    {"normalize", SIMD(prepare_channels_last_groups), KERNEL_PICKS_LAYOUTS, PRIORITY_SPECIAL},
    {"normalize", prepare_normalize},
    {0},
};

#include "graph/ops/nn/dropout.h"

#include "backends/backend.h"
#include "backends/cpu/support/copy.h"
#include "backends/cpu/support/random.h"
#include "base/parallel.h"

static bool is_training(const tensor *mode) {
    return tensor_present(mode) && tensor_integer(mode, 0);
}

typedef struct dropping {
    const call *call;
    generator start;
    double ratio;
} dropping;

static void drop_range(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const dropping *d = context;
    const tensor *mask = &d->call->out[1];
    generator g = generator_after(d->start, begin);
    double x[NUMBER_BLOCK], kept[NUMBER_BLOCK], ratio = d->ratio;
    for (int64_t at = begin; at < end; at += NUMBER_BLOCK) {
        int64_t count = min_i64(NUMBER_BLOCK, end - at);
        load_reals(tensor_strip(d->call->in, at, 1), x, count);
        random_uniforms(&g, kept, count);
#pragma omp simd
        for (int64_t i = 0; i < count; i++) {
            kept[i] = kept[i] >= ratio ? 1 : 0;
            x[i] = x[i] * kept[i] / (1 - ratio);
        }
        store_reals(tensor_strip(d->call->out, at, 1), x, count);
        if (tensor_present(mask))
            store_reals(tensor_strip(mask, at, 1), kept, count);
    }
}

static tarn_status *run_dropout(step *s) {
    const tensor *in = &s->call.in[0], *out = &s->call.out[0], *mask = &s->call.out[1];
    if (!is_training(&s->call.in[2])) {
        copy_tensor(out, in);
        if (tensor_present(mask)) {
            char one[LARGEST_ELEMENT];
            store_integer(mask->type, one, 0, 1);
            fill_tensor(mask, one);
        }
        return NULL;
    }
    double ratio = tensor_present(&s->call.in[1]) ? tensor_real(&s->call.in[1], 0) : 0.5;
    if (!(ratio >= 0 && ratio < 1))
        return fail(TARN_INVALID_ARGUMENT, "ratio is %g; expected a value in [0, 1)", ratio);
    const dropout_params *p = s->call.params;
    dropping d = {&s->call, generator_take(p->stream, tensor_count(in)), ratio};
    parallel_for(tensor_count(in), 8, drop_range, &d);
    return NULL;
}

static tarn_status *prepare_dropout(prepare_context *context, step *s) {
    (void)context;
    const tensor *mode = &s->call.in[2];
    bool may_train = tensor_present(mode) && (mode->constancy == VARIABLE || is_training(mode));
    s->is_view = !may_train && !tensor_present(&s->call.out[1]);
    /* Plain while training, so that a seed picks the same elements under every kernel choice. */
    step_use_layout(s, may_train ? LAYOUT_PLAIN : s->call.in[0].layout);
    s->run = run_dropout;
    return NULL;
}

const kernel portable_dropout_kernels[] = {
    {"Dropout", prepare_dropout, KERNEL_PICKS_LAYOUTS},
    {0},
};

#include "backends/backend.h"
#include "backends/cpu/reference/unary.h"
#include "base/parallel.h"
#include "graph/ops/nn/channel_norm.h"

/* The mean of a channel's elements, or of their squared distances from `*centre`. */
static double channel_moment(const call *c, int64_t channel, const double *centre) {
    const batch_norm_params *p = c->params;
    double sum = 0;
    for (int64_t n = 0; n < p->outer && p->inner; n++) {
        for (int64_t i = 0; i < p->inner; i++) {
            double x = tensor_real(c->in, (n * p->channels + channel) * p->inner + i);
            sum += centre ? (x - *centre) * (x - *centre) : x;
        }
    }
    return sum / (double)(p->outer * p->inner);
}

/* Normalises by the batch's own statistics, and writes the running ones. */
static affine train_channel(const call *c, int64_t channel) {
    const batch_norm_params *p = c->params;
    double mean = channel_moment(c, channel, NULL);
    double statistics[] = {mean, channel_moment(c, channel, &mean)};
    for (int i = 0; i < 2; i++) {
        const tensor *running = &c->out[1 + i];
        double before = tensor_real(&c->in[NORM_MEAN + i], channel);
        if (tensor_present(running))
            store_real(running->type, running->data, channel,
                       before * p->momentum + statistics[i] * (1.0 - p->momentum));
    }
    double scale = tensor_real(&c->in[NORM_SCALE], channel) / sqrt(statistics[1] + p->epsilon);
    return (affine){scale, tensor_real(&c->in[NORM_BIAS], channel) - mean * scale};
}

static void batch_norm_range(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const call *c = context;
    const batch_norm_params *p = c->params;
    for (int64_t channel = begin; channel < end; channel++) {
        affine a =
            p->training ? train_channel(c, channel) : batch_norm_affine(c->in, p->epsilon, channel);
        for (int64_t sample = 0; sample < p->outer && p->inner; sample++) {
            int64_t start = (sample * p->channels + channel) * p->inner;
            for (int64_t at = 0; at < p->inner; at += NUMBER_BLOCK) {
                double x[NUMBER_BLOCK];
                int64_t n = min_i64(NUMBER_BLOCK, p->inner - at);
                load_reals(tensor_strip(c->in, start + at, 1), x, n);
                for (int64_t i = 0; i < n; i++)
                    x[i] = reference_unary(&c->fused.activation, x[i] * a.scale + a.shift);
                store_reals(tensor_strip(c->out, start + at, 1), x, n);
            }
        }
    }
}

static tarn_status *run_batch_norm(step *s) {
    const batch_norm_params *p = s->call.params;
    parallel_for(p->channels, p->outer * p->inner, batch_norm_range, &s->call);
    return NULL;
}

const kernel reference_batch_norm_kernels[] = {
    {"BatchNormalization", .run = run_batch_norm},
    {0},
};

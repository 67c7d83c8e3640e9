/* Engine "loss". */
#include "graph/ops/nn/loss.h"
#include "backends/backend.h"
#include "backends/cpu/reference/softmax.h"

/* Leaves a sample's log-probabilities in scratch, and in the output for them. */
static void take_log_softmax(const step *s, int64_t offset) {
    const loss_params *p = s->call.params;
    load_reals(tensor_strip(&s->call.in[0], offset, p->inner), s->scratch, p->classes);
    reference_softmax(SOFTMAX_LOG, s->scratch, p->classes);
    if (tensor_present(&s->call.out[1]))
        store_reals(tensor_strip(&s->call.out[1], offset, p->inner), s->scratch, p->classes);
}

static tarn_status *run_loss(step *s) {
    const loss_params *p = s->call.params;
    const tensor *in = s->call.in, *out = s->call.out;
    const double *log_probabilities = s->scratch;
    double total = 0, total_weight = 0;
    for (int64_t sample = 0; sample < p->outer * p->inner; sample++) {
        int64_t offset = sample / p->inner * p->classes * p->inner + sample % p->inner;
        int64_t label = tensor_integer(&in[LOSS_LABELS], sample);
        if (p->log_softmax && p->classes)
            take_log_softmax(s, offset);
        double loss = 0;
        if (!p->ignores || label != p->ignored_label) {
            if (label < 0 || label >= p->classes)
                return fail(TARN_INVALID_ARGUMENT,
                            "target %" PRId64 " is out of range for %" PRId64 " classes", label,
                            p->classes);
            double weight =
                tensor_present(&in[LOSS_WEIGHTS]) ? tensor_real(&in[LOSS_WEIGHTS], label) : 1;
            loss = -weight * (p->log_softmax ? log_probabilities[label]
                                             : tensor_real(in, offset + label * p->inner));
            total += loss;
            total_weight += weight;
        }
        if (p->reduction == LOSS_EACH)
            store_real(out->type, out->data, sample, loss);
    }
    if (p->reduction != LOSS_EACH)
        store_real(out->type, out->data, 0,
                   p->reduction == LOSS_MEAN ? total / total_weight : total);
    return NULL;
}

static tarn_status *prepare_loss(prepare_context *context, step *s) {
    (void)context;
    const loss_params *p = s->call.params;
    if (p->log_softmax && tensor_count(&s->call.in[0]))
        s->scratch_bytes = (size_t)p->classes * sizeof(double);
    s->run = run_loss;
    return NULL;
}

const kernel portable_loss_kernels[] = {
    {"loss", prepare_loss},
    {0},
};

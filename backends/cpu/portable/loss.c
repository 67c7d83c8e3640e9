/* Engine "loss". */
#include "graph/ops/nn/loss.h"
#include "backends/backend.h"
#include "backends/cpu/support/element.h"
#include "backends/cpu/support/indices.h"

static tarn_status *run_loss(step *s) {
    const loss_params p = *(const loss_params *)s->call.params;
    const tensor x = s->call.in[0], labels = s->call.in[LOSS_LABELS];
    const tensor weights = s->call.in[LOSS_WEIGHTS], *out = s->call.out;
    double total = 0, total_weight = 0;
    for (int64_t row = 0, sample = 0; row < p.outer; row++) {
        for (int64_t i = 0; i < p.inner; i++, sample++) {
            int64_t label = index_value(&labels, sample);
            double loss = 0;
            if (!p.ignores || label != p.ignored_label) {
                if (label < 0 || label >= p.classes)
                    return fail(TARN_INVALID_ARGUMENT,
                                "target %" PRId64 " is out of range for %" PRId64 " classes", label,
                                p.classes);
                double weight = tensor_present(&weights) ? element_get(&weights, label) : 1;
                loss = -weight * element_get(&x, (row * p.classes + label) * p.inner + i);
                total += loss;
                total_weight += weight;
            }
            if (p.reduction == LOSS_EACH)
                element_put(out, sample, loss);
        }
    }
    if (p.reduction != LOSS_EACH)
        element_put(out, 0, p.reduction == LOSS_MEAN ? total / total_weight : total);
    return NULL;
}

const kernel portable_loss_kernels[] = {{"loss", .run = run_loss}, {0}};

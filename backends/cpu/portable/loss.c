/* Engine "loss". */
#include "graph/ops/nn/loss.h"
#include "backends/backend.h"
#include "backends/cpu/support/element.h"
#include "backends/cpu/support/indices.h"
#include "base/parallel.h"

/* The samples are summed in this many parts, so that the threads do not change the result. */
enum { PARTS = 16 };

typedef struct part {
    double total, weight;
    bool is_wrong;
    int64_t wrong_label;
} part;

typedef struct job {
    const call *call;
    int64_t samples;
    part parts[PARTS];
} job;

static part sum_samples(const call *c, int64_t begin, int64_t end) {
    const loss_params p = *(const loss_params *)c->params;
    const tensor x = c->in[0], labels = c->in[LOSS_LABELS], weights = c->in[LOSS_WEIGHTS];
    part sum = {0};
    for (int64_t sample = begin, row = begin / p.inner, i = begin % p.inner; sample < end;
         sample++) {
        int64_t label = index_value(&labels, sample);
        double loss = 0;
        if (!p.ignores || label != p.ignored_label) {
            if (label < 0 || label >= p.classes)
                return (part){.is_wrong = true, label};
            double weight = tensor_present(&weights) ? element_get(&weights, label) : 1;
            loss = -weight * element_get(&x, (row * p.classes + label) * p.inner + i);
            sum.total += loss;
            sum.weight += weight;
        }
        if (p.reduction == LOSS_EACH)
            element_put(c->out, sample, loss);
        if (++i == p.inner)
            i = 0, row++;
    }
    return sum;
}

static void sum_parts(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    job *j = context;
    int64_t share = ceil_div(j->samples, PARTS);
    for (int64_t i = begin; i < end && i * share < j->samples; i++)
        j->parts[i] = sum_samples(j->call, i * share, min_i64((i + 1) * share, j->samples));
}

static tarn_status *run_loss(step *s) {
    const loss_params *p = s->call.params;
    job j = {&s->call, p->outer * p->inner};
    parallel_for(PARTS, j.samples / PARTS * 16 + 1, sum_parts, &j);
    double total = 0, weight = 0;
    for (const part *each = j.parts; each < j.parts + PARTS; each++) {
        if (each->is_wrong)
            return fail(TARN_INVALID_ARGUMENT,
                        "target %" PRId64 " is out of range for %" PRId64 " classes",
                        each->wrong_label, p->classes);
        total += each->total;
        weight += each->weight;
    }
    if (p->reduction != LOSS_EACH)
        element_put(s->call.out, 0, p->reduction == LOSS_MEAN ? total / weight : total);
    return NULL;
}

const kernel portable_loss_kernels[] = {{"loss", .run = run_loss}, {0}};

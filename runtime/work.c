#include "runtime/work.h"

#include "graph/ops/math/einsum.h"
#include "graph/ops/math/matmul.h"
#include "graph/ops/nn/attention.h"
#include "graph/ops/nn/pool.h"
#include "graph/ops/nn/recurrent.h"

/* Each of `engines` has a space on both sides. */
static bool is_among(const call *c, const char *engines) {
    const char *engine = op_engine(c->op);
    size_t length = strlen(engine);
    for (const char *at = engines; (at = strstr(at, engine)); at += length) {
        if (at[-1] == ' ' && at[length] == ' ')
            return true;
    }
    return false;
}

static double elements(const tensor *t) {
    return tensor_present(t) ? (double)tensor_count(t) : 0;
}

static double last_length(const tensor *t) {
    return t->shape.rank ? (double)t->shape.dims[t->shape.rank - 1] : 1;
}

/* The weights are the first operand after the image that has its rank. */
static double filter_size(const call *c) {
    for (int i = 1; i < c->inputs; i++) {
        const shape *w = &c->in[i].shape;
        if (w->rank == c->in[0].shape.rank)
            return (double)shape_span(w, 1, w->rank);
    }
    return 0;
}

static double einsum_terms(const call *c) {
    const einsum_params *p = c->params;
    label_set seen = 0;
    double terms = 1;
    for (int i = 0; i < p->input_count; i++) {
        for (int a = 0; a < c->in[i].shape.rank; a++) {
            int label = einsum_label(&p->inputs[i], c->in[i].shape.rank, a);
            terms *= seen >> label & 1 ? 1 : (double)p->lengths[label];
            seen |= (label_set)1 << label;
        }
    }
    return terms;
}

/* 0 for a call that is no product. */
static double multiply_adds(const call *c) {
    double outputs = elements(c->out);
    if (is_among(c, " Conv narrow_conv prologue_conv quantized_conv DeformConv "))
        return outputs * filter_size(c);
    if (is_among(c, " ConvTranspose "))
        return elements(c->in) * filter_size(c);
    if (is_among(c, " matmul narrow_matmul "))
        return outputs * (double)((const matmul_params *)c->params)->k;
    if (is_among(c, " quantized_matmul block_matmul GroupedMatMul "))
        return outputs * last_length(c->in);
    if (is_among(c, " Einsum "))
        return einsum_terms(c);
    if (is_among(c, " Attention ")) {
        const attention_params *p = c->params;
        return (double)p->problems * (double)p->queries * (double)p->total *
               (double)(p->stacks[0].columns.length + p->result.columns.length);
    }
    if (!is_among(c, " recurrent "))
        return 0;
    const recurrent_params *p = c->params;
    return (double)p->steps * (double)p->batch *
           (elements(&c->in[RECURRENT_W]) + elements(&c->in[RECURRENT_R]));
}

static double pool_taps(const call *c) {
    const pool *p = &((const pool_params *)c->params)->pool;
    double taps = elements(c->out);
    for (int a = 0; a < p->rank; a++)
        taps *= (double)p->axes[a].kernel;
    return taps;
}

double operand_bytes(const call *c) {
    double bytes = 0;
    for (int i = 0; i < c->inputs + c->outputs; i++) {
        bool read = i >= c->inputs || !c->op || !input_in(i, c->op->shape_only_inputs);
        bytes +=
            read ? (double)tensor_bytes(i < c->inputs ? &c->in[i] : &c->out[i - c->inputs]) : 0;
    }
    return bytes;
}

work work_of(const call *c) {
    /* These read only what they write. */
    if (is_among(c, " view Gather GatherElements GatherND GatherBlockQuantized "))
        return (work){0, 2 * (double)tensor_bytes(c->out)};
    work w = {2 * multiply_adds(c), operand_bytes(c)};
    if (w.flops != 0 ||
        is_among(c, " reshape Concat Split Pad append cast Shape Size ConstantOfShape "))
        return w;
    w.flops = is_among(c, " pool ") ? pool_taps(c)
                                    : fmax(c->inputs ? elements(c->in) : 0, elements(c->out));
    return w;
}

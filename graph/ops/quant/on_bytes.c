#include "graph/ops/quant/on_bytes.h"

#include "graph/graph.h"

static tarn_status *infer_function(call *c) {
    c->out[0].type = ((const byte_function_params *)c->params)->out.type;
    return c->inputs == 1 ? NULL
                          : shape_broadcast(&c->in[0].shape, &c->in[1].shape, &c->out[0].shape);
}

static bool take_function_samples(const node *n, int64_t batch, int64_t samples) {
    (void)batch, (void)samples;
    for (int i = 0; i < n->inputs; i++) {
        if (!edge_varies(n->in[i]) || n->in[i]->tensor.shape.rank != n->out[0]->tensor.shape.rank)
            return false;
    }
    return true;
}

const op_def byte_function_op = {"QuantizedFunction", .infer = infer_function,
                                 .params_size = sizeof(byte_function_params),
                                 .engine = "byte_function", .take_samples = take_function_samples};

static tarn_status *infer_table(call *c) {
    c->out[0].type = ((const byte_table_params *)c->params)->type;
    return NULL;
}

const op_def byte_table_op = {"QuantizedTable", .infer = infer_table,
                              .params_size = sizeof(byte_table_params), .engine = "byte_table",
                              .take_samples = samples_of_one_operand};

static tarn_status *infer_average(call *c) {
    enum { FEWEST_CHANNELS = 8, MOST_READS_OF_AN_INPUT = 9, MOST_TAPS = INT32_MAX / 256 };
    byte_average_params *p = c->params;
    tensor outputs[2] = {c->out[0]};
    call twin = {p->twin_op, &p->twin, c->in, outputs, 1, 1};
    TRY(p->twin_op->infer(&twin));
    c->out[0] = (tensor){.type = p->out.type, .shape = outputs[0].shape};
    double taps = 1;
    for (int a = 2; a < p->twin.pool.rank; a++)
        taps *= (double)p->twin.pool.axes[a].kernel;
    double reads = taps * (double)tensor_count(c->out);
    bool suits = p->twin.pool.rank > 2 && c->in[0].shape.dims[1] >= FEWEST_CHANNELS &&
                 taps <= MOST_TAPS && reads <= MOST_READS_OF_AN_INPUT * (double)tensor_count(c->in);
    return suits ? NULL : declined();
}

const op_def byte_average_op = {"QuantizedAverage", .infer = infer_average,
                                .params_size = sizeof(byte_average_params),
                                .engine = "byte_average", .take_samples = samples_of_one_operand};

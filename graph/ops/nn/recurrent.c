#include "graph/ops/nn/recurrent.h"

#include "graph/parser.h"

#include <math.h>
#include <string.h>
#include <strings.h>

/* `takes` counts alpha, then beta. Their defaults are those of the operators of these names. */
static const struct {
    const char *name;
    int takes;
    float defaults[2];
} functions[] = {
    [GATE_RELU] = {"Relu"},
    [GATE_TANH] = {"Tanh"},
    [GATE_SIGMOID] = {"Sigmoid"},
    [GATE_AFFINE] = {"Affine", 2, {1, 0}},
    [GATE_LEAKY_RELU] = {"LeakyRelu", 1, {0.01f}},
    [GATE_THRESHOLDED_RELU] = {"ThresholdedRelu", 1, {1}},
    [GATE_SCALED_TANH] = {"ScaledTanh", 2, {1, 1}},
    [GATE_HARD_SIGMOID] = {"HardSigmoid", 2, {0.2f, 0.5f}},
    [GATE_ELU] = {"Elu", 1, {1}},
    [GATE_SOFTSIGN] = {"Softsign"},
    [GATE_SOFTPLUS] = {"Softplus"},
};

static tarn_status *find_function(const tarn_string *name, gate_function *found) {
    for (size_t f = 0; f < COUNT_OF(functions); f++) {
        if (strlen(functions[f].name) == name->size &&
            !strncasecmp(functions[f].name, name->data, name->size)) {
            *found = (gate_function)f;
            return NULL;
        }
    }
    return fail(TARN_INVALID_MODEL, "activations holds the unknown function \"%.*s\"",
                (int)min_i64((int64_t)name->size, 40), name->size ? name->data : "");
}

static tarn_status *parse_activations(parser *p, recurrent_params *r, cell_kind kind) {
    tensor names = attr_tensor(p, "activations", TYPE(STRING));
    tensor lists[2] = {attr_tensor(p, "activation_alpha", TYPE(FLOAT32)),
                       attr_tensor(p, "activation_beta", TYPE(FLOAT32))};
    int each = (int)kind + 1, needed = each * r->directions;
    int64_t given = tensor_present(&names) ? tensor_count(&names) : 0, used[2] = {0};
    /* RNN's default has two entries whatever the direction, and some files spell it out. */
    REQUIRE(!given || given == needed || (kind == CELL_RNN && given == 2),
            "activations has %" PRId64 " entries; expected %d", given, needed);
    for (int i = 0; i < needed; i++) {
        gate_function f = kind != CELL_RNN && i % each == 0 ? GATE_SIGMOID : GATE_TANH;
        if (given)
            TRY(find_function((const tarn_string *)names.data + i, &f));
        float values[2] = {functions[f].defaults[0], functions[f].defaults[1]};
        for (int k = 0; k < 2; k++) {
            if (k < functions[f].takes && tensor_present(&lists[k]) &&
                used[k] < tensor_count(&lists[k]))
                values[k] = (float)tensor_real(&lists[k], used[k]++);
        }
        r->activations[i / each][i % each] = (gate_activation){f, values[0], values[1]};
    }
    return NULL;
}

static tarn_status *parse_recurrent(parser *p, void *params) {
    recurrent_params *r = params;
    cell_kind kind = (cell_kind)parser_op(p)->variant;
    r->gates = kind == CELL_LSTM ? 4 : kind == CELL_GRU ? 3 : 1;
    r->direction =
        (recurrent_direction)attr_choice(p, "direction", "forward|reverse|bidirectional");
    r->directions = r->direction == RUN_BOTH_WAYS ? 2 : 1;
    r->hidden = attr_int(p, "hidden_size", 0);
    r->clip = attr_float(p, "clip", INFINITY);
    r->batch_first = parser_opset(p) >= 14 && attr_flag(p, "layout", false);
    r->linear_before_reset = kind == CELL_GRU && attr_flag(p, "linear_before_reset", false);
    r->input_forget = kind == CELL_LSTM && attr_flag(p, "input_forget", false);
    /* It only allows Y to be left out, as later opsets always do. */
    if (parser_opset(p) < 7)
        attr_present(p, "output_sequence");
    REQUIRE(r->clip > 0, "clip is %g; it must be positive", r->clip);
    REQUIRE(r->hidden >= 0 && r->hidden <= MAX_ELEMENTS, "hidden_size %" PRId64 " is out of range",
            r->hidden);
    return parse_activations(p, r, kind);
}

static tarn_status *infer_recurrent(call *c) {
    static const char *const names[] = {"X",         "W",         "R", "B", "sequence_lens",
                                        "initial_h", "initial_c", "P"};
    recurrent_params *p = c->params;
    const tensor *x = &c->in[0];
    TRY(expect_rank(x, "X", 3, 3));
    TRY(expect_rank(&c->in[RECURRENT_R], "R", 3, 3));
    if (!p->hidden)
        p->hidden = c->in[RECURRENT_R].shape.dims[2];
    p->steps = x->shape.dims[p->batch_first];
    p->batch = x->shape.dims[!p->batch_first];
    int64_t ways = p->directions, hidden = p->hidden, width = p->gates * hidden;
    shape state = {3, {ways, p->batch, hidden}};
    c->out[0].shape = (shape){4, {p->steps, ways, p->batch, hidden}};
    if (p->batch_first) {
        state = (shape){3, {p->batch, ways, hidden}};
        c->out[0].shape = (shape){4, {p->batch, p->steps, ways, hidden}};
    }
    const shape expected[] = {
        [RECURRENT_W] = {3, {ways, width, x->shape.dims[2]}},
        [RECURRENT_R] = {3, {ways, width, hidden}},
        [RECURRENT_BIAS] = {2, {ways, 2 * width}},
        [RECURRENT_LENGTHS] = {1, {p->batch}},
        [RECURRENT_INITIAL_H] = state,
        [RECURRENT_INITIAL_C] = state,
        [RECURRENT_PEEPHOLES] = {2, {ways, 3 * hidden}},
    };
    for (int i = 1; i < c->inputs && i <= RECURRENT_PEEPHOLES; i++) {
        TRY(i == RECURRENT_LENGTHS ? expect_type(&c->in[i], names[i], TYPE(INT32))
                                   : expect_same_type(&c->in[i], names[i], x));
        TRY(expect_shape(&c->in[i], names[i], &expected[i]));
    }
    for (int i = 1; i < c->outputs; i++)
        c->out[i].shape = state;
    return NULL;
}

static tarn_status *infer_quantized(call *c) {
    static const char *const names[][3] = {{"W", "W_scale", "W_zero_point"},
                                           {"R", "R_scale", "R_zero_point"}};
    tensor in[RECURRENT_PEEPHOLES + 1];
    memcpy(in, c->in, sizeof in);
    for (int input = RECURRENT_W; input <= RECURRENT_R; input++) {
        const char *const *name = names[input - RECURRENT_W];
        const tensor *w = &c->in[input], *scale = recurrent_scale(c, input);
        REQUIRE(tensor_present(scale) && tensor_present(scale + 1), "%s and %s are required",
                name[1], name[2]);
        TRY(expect_type(w, name[0], TYPES_BYTE));
        TRY(expect_rank(w, name[0], 3, 3));
        const int64_t *dims = w->shape.dims;
        REQUIRE(dims[1], "%s has shape %s, with no rows", name[0], shape_format(&w->shape).text);
        shape each = {scale->shape.rank == 2 ? 2 : 1, {dims[0], dims[2]}};
        TRY(expect_type(scale, name[1], TYPE(FLOAT32)));
        TRY(expect_shape(scale, name[1], &each));
        TRY(expect_same_type(scale + 1, name[2], w));
        TRY(expect_shape(scale + 1, name[2], &each));
        in[input] = (tensor){TARN_FLOAT32, .shape = {3, {dims[0], dims[2], dims[1]}}};
    }
    return infer_recurrent(&(call){c->op, c->params, in, c->out, COUNT_OF(in), c->outputs});
}

#define RECURRENT                                                                                  \
    TYPES_FLOAT, infer_recurrent, PARAMS(parse_recurrent, recurrent_params),                       \
        .engine = "recurrent", .weight_inputs = INPUT(RECURRENT_W) | INPUT(RECURRENT_R),           \
        .flags = OP_OPTIONAL_OUTPUTS | OP_WIDENS

const op_def recurrent_ops[] = {
    {"RNN", 1, 3, 6, RECURRENT, .variant = CELL_RNN, .max_outputs = 2},
    {"GRU", 1, 3, 6, RECURRENT, .variant = CELL_GRU, .max_outputs = 2},
    {"LSTM", 1, 3, 8, RECURRENT, .variant = CELL_LSTM, .max_outputs = 3},
    {"DynamicQuantizeLSTM", 1, 3, 12, TYPE(FLOAT32), infer_quantized,
     PARAMS(parse_recurrent, recurrent_params), .engine = "recurrent", .variant = CELL_LSTM,
     .max_outputs = 3, .weight_inputs = INPUT(RECURRENT_W) | INPUT(RECURRENT_R),
     .flags = OP_OPTIONAL_OUTPUTS, .domain = "com.microsoft"},
    {0},
};

#include "graph/ops/math/signal.h"

#include "graph/parser.h"

/* Leaves `*value` alone if the input is left out. */
static tarn_status *read_integer(const tensor *t, const char *what, int64_t least, int64_t *value) {
    TRY(expect_type(t, what, TYPES_INDEX));
    TRY(expect_scalar(t, what));
    if (tensor_present(t))
        *value = tensor_integer(t, 0);
    REQUIRE(*value >= least && *value <= MAX_ELEMENTS,
            "%s is %" PRId64 "; it must be from %" PRId64 " to 2^40", what, *value, least);
    return NULL;
}

/* PyTorch exports a real signal as [batch, length], with no axis for a number's parts. */
static tarn_status *read_signal(call *c, bool lacks_parts) {
    fourier_params *p = c->params;
    shape *s = &p->signal;
    *s = c->in[0].shape;
    if (lacks_parts) {
        s->dims[s->rank++] = 1;
        c->tolerated = "the signal has no axis for a number's parts; it is read as real";
    }
    int64_t parts = s->dims[s->rank - 1];
    REQUIRE(parts == 1 || parts == 2,
            "the input has shape %s; its last axis must be 1 (real) or 2 (complex)",
            shape_format(s).text);
    REQUIRE(!p->one_sided || parts == (p->inverse ? 2 : 1), "a one-sided %s",
            p->inverse ? "inverse needs complex input" : "transform needs real input");
    return NULL;
}

static tarn_status *parse_dft(parser *p, void *params) {
    *(fourier_params *)params =
        (fourier_params){attr_flag(p, "inverse", false), attr_flag(p, "onesided", false),
                         parser_opset(p) < 20 ? attr_int(p, "axis", 1) : -2, .frames = 1};
    return NULL;
}

static tarn_status *infer_dft(call *c) {
    fourier_params *p = c->params;
    shape *out = &c->out[0].shape;
    TRY(expect_rank(&c->in[0], "the input", 2, MAX_RANK));
    if (c->inputs > 2)
        TRY(read_integer(&c->in[2], "axis", -out->rank, &p->axis));
    TRY(read_signal(c, out->rank == 2 && p->axis == 1));
    *out = p->signal;
    TRY(resolve_axis(&p->axis, out->rank));
    REQUIRE(p->axis < out->rank - 1, "axis cannot be the last, which holds a number's parts");
    bool to_real = p->one_sided && p->inverse;
    p->length = to_real ? 2 * (out->dims[p->axis] - 1) : out->dims[p->axis];
    TRY(read_integer(&c->in[1], "dft_length", 1, &p->length));
    out->dims[p->axis] = p->one_sided && !p->inverse ? p->length / 2 + 1 : p->length;
    out->dims[out->rank - 1] = to_real ? 1 : 2;
    return NULL;
}

static tarn_status *parse_stft(parser *p, void *params) {
    *(fourier_params *)params = (fourier_params){.one_sided = attr_flag(p, "onesided", true), 1};
    return NULL;
}

static tarn_status *infer_stft(call *c) {
    fourier_params *p = c->params;
    const tensor *signal = &c->in[0], *window = &c->in[STFT_WINDOW];
    TRY(expect_rank(signal, "the signal", 2, 3));
    TRY(read_signal(c, signal->shape.rank == 2));
    TRY(expect_same_type(window, "the window", signal));
    int64_t samples = signal->shape.dims[1];
    p->windowed = tensor_present(window);
    p->length = p->windowed ? tensor_count(window) : samples;
    TRY(read_integer(&c->in[1], "frame_step", 1, &p->frame_step));
    TRY(read_integer(&c->in[3], "frame_length", 1, &p->length));
    TRY(expect_vector(window, "the window", p->length));
    REQUIRE(p->length <= samples, "a frame of %" PRId64 " is longer than the signal of %" PRId64,
            p->length, samples);
    p->frames = (samples - p->length) / p->frame_step + 1;
    int64_t bins = p->one_sided ? p->length / 2 + 1 : p->length;
    c->out[0].shape = (shape){4, {signal->shape.dims[0], p->frames, bins, 2}};
    return NULL;
}

static tarn_status *parse_table_type(parser *p, void *params) {
    tarn_dtype type = attr_dtype(p, "output_datatype", TARN_FLOAT32);
    ((signal_table_params *)params)->type = type;
    return expect_type(&(tensor){type}, "output_datatype", TYPES_NUMBER);
}

static tarn_status *parse_window_function(parser *p, void *params) {
    ((signal_table_params *)params)->periodic = attr_flag(p, "periodic", true);
    return parse_table_type(p, params);
}

static tarn_status *infer_window_function(call *c) {
    c->out[0] = (tensor){((const signal_table_params *)c->params)->type, .shape = {1}};
    return read_integer(&c->in[0], "size", 0, &c->out[0].shape.dims[0]);
}

static tarn_status *infer_mel(call *c) {
    int64_t bins = 0, length = 0, rate = 0;
    TRY(read_integer(&c->in[MEL_BINS], "num_mel_bins", 0, &bins));
    TRY(read_integer(&c->in[MEL_DFT_LENGTH], "dft_length", 1, &length));
    TRY(read_integer(&c->in[MEL_SAMPLE_RATE], "sample_rate", 1, &rate));
    double least = 0;
    for (int i = MEL_LOWER_EDGE; i <= MEL_UPPER_EDGE; i++) {
        const char *name = i == MEL_LOWER_EDGE ? "lower_edge_hertz" : "upper_edge_hertz";
        TRY(expect_type(&c->in[i], name, TYPES_FLOAT));
        TRY(expect_scalar(&c->in[i], name));
        double hertz = tensor_real(&c->in[i], 0);
        REQUIRE(hertz >= least && hertz <= (double)rate,
                "%s is %g; it must be from %g to the sample rate", name, hertz, least);
        least = hertz;
    }
    c->out[0] = (tensor){((const signal_table_params *)c->params)->type,
                         .shape = {2, {length / 2 + 1, bins}}};
    return NULL;
}

#define DFT TYPES_FLOAT, infer_dft, PARAMS(parse_dft, fourier_params), .engine = "fourier"
#define WINDOW(kind)                                                                               \
    TYPES_INDEX, infer_window_function, PARAMS(parse_window_function, signal_table_params),        \
        .engine = "window_function", .variant = (kind), .value_inputs = INPUT(0)

const op_def signal_ops[] = {
    {"DFT", 17, 1, 2, DFT, .value_inputs = INPUT(1), .until = 19},
    {"DFT", 20, 1, 3, DFT, .value_inputs = INPUT(1) | INPUT(2)},
    {"STFT", 17, 2, 4, TYPES_FLOAT, infer_stft, PARAMS(parse_stft, fourier_params),
     .engine = "fourier", .value_inputs = INPUT(1) | INPUT(3)},
    {"HannWindow", 17, 1, 1, WINDOW(WINDOW_HANN)},
    {"HammingWindow", 17, 1, 1, WINDOW(WINDOW_HAMMING)},
    {"BlackmanWindow", 17, 1, 1, WINDOW(WINDOW_BLACKMAN)},
    {"MelWeightMatrix", 17, 5, 5, TYPES_INDEX, infer_mel,
     PARAMS(parse_table_type, signal_table_params), .value_inputs = INPUT(5) - 1},
    {0},
};

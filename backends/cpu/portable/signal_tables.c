/* The window functions and MelWeightMatrix. */
#include "backends/backend.h"
#include "backends/cpu/support/element.h"
#include "graph/ops/math/signal.h"

#include <math.h>
#include <string.h>

static tarn_status *run_window_function(step *s) {
    static const double cosine_terms[][3] = {
        [WINDOW_HANN] = {0.5, -0.5},
        [WINDOW_HAMMING] = {25.0 / 46, -21.0 / 46},
        [WINDOW_BLACKMAN] = {0.42, -0.5, 0.08},
    };
    const signal_table_params *p = s->call.params;
    const double own_terms[3] = {p->alpha, -p->beta};
    const double *terms = p->has_terms ? own_terms : cosine_terms[s->call.op->variant];
    int64_t size = tensor_count(&s->call.out[0]);
    int64_t period = size - !p->periodic;
    for (int64_t i = 0; i < size; i++) {
        /* A symmetric window of one point is its peak. */
        double angle = period ? 2 * M_PI * (double)i / (double)period : M_PI;
        element_put(&s->call.out[0], i,
                    terms[0] + terms[2] * cos(2 * angle) + terms[1] * cos(angle));
    }
    return NULL;
}

/* The edges are in mels, but for a constant factor. */
typedef struct mel_scale {
    double low, high, steps, length, rate;
} mel_scale;

static mel_scale mel_scale_of(const call *c) {
    return (mel_scale){
        log1p(tensor_real(&c->in[MEL_LOWER_EDGE], 0) / 700),
        log1p(tensor_real(&c->in[MEL_UPPER_EDGE], 0) / 700), tensor_real(&c->in[MEL_BINS], 0) + 2,
        tensor_real(&c->in[MEL_DFT_LENGTH], 0) + 1, tensor_real(&c->in[MEL_SAMPLE_RATE], 0)};
}

/* The spectrogram's bin for corner `index` of the triangles. ONNX takes one step more than the
 * corners need, so the last stays short of the upper edge. */
static int64_t mel_corner(const mel_scale *m, int64_t index) {
    double hertz = 700 * expm1(m->low + (m->high - m->low) * ((double)index / m->steps));
    return (int64_t)(m->length * hertz / m->rate);
}

static tarn_status *run_mel(step *s) {
    const tensor *y = &s->call.out[0];
    int64_t rows = y->shape.dims[0], bands = y->shape.dims[1];
    mel_scale scale = mel_scale_of(&s->call);
    REQUIRE(mel_corner(&scale, bands + 1) <= rows && mel_corner(&scale, bands) < rows,
            "upper_edge_hertz puts a band above half the sample rate");
    memset(y->data, 0, tensor_bytes(y));
    int64_t peak = mel_corner(&scale, 0), high = mel_corner(&scale, 1);
    for (int64_t band = 0; band < bands; band++) {
        int64_t low = peak;
        peak = high;
        high = mel_corner(&scale, band + 2);
        for (int64_t k = low; k < high; k++) {
            int64_t foot = k < peak ? low : high;
            element_put(y, k * bands + band, fabs((double)(k - foot) / (double)(peak - foot)));
        }
        element_put(y, peak * bands + band, 1);
    }
    return NULL;
}

const kernel portable_signal_table_kernels[] = {
    {"window_function", .run = run_window_function},
    {"MelWeightMatrix", .run = run_mel},
    {0},
};

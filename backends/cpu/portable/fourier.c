/* DFT and STFT. */
#include "graph/ops/math/signal.h"

#include "backends/cpu/support/element.h"
#include "backends/cpu/support/fft.h"
#include "backends/cpu/support/scratch.h"
#include "base/parallel.h"

#include <float.h>
#include <math.h>
#include <string.h>

/* Reads a frame whose numbers are `stride` elements apart. An inverse transform is the forward one
 * of the conjugate, conjugated. */
static void load_frame(const call *c, int64_t offset, int64_t stride, fft_value *data) {
    const fourier_params *p = c->params;
    const tensor *x = &c->in[0];
    bool mirrored = p->one_sided && p->inverse, complex = p->signal.dims[p->signal.rank - 1] == 2;
    int64_t count = min_i64(x->shape.dims[p->axis], mirrored ? p->length / 2 + 1 : p->length);
    memset(data, 0, (size_t)p->length * sizeof *data);
    for (int64_t k = 0; k < count; k++, offset += stride) {
        double weight = p->windowed ? element_get(&c->in[STFT_WINDOW], k) : 1;
        double re = weight * element_get(x, offset);
        double im = complex ? weight * element_get(x, offset + 1) : 0;
        data[k] = (fft_value){re, p->inverse ? -im : im};
        if (mirrored && k)
            data[p->length - k] = (fft_value){re, im};
    }
}

/* A real signal's first and middle bins are real, but where the length is no power of two they come
 * out with a trace of rounding. Exported atan2 reads that trace's sign as a phase of pi or -pi, and
 * vocoders were trained on pi for the first bin, so it gets the least trace that says so. */
static void settle_real_bins(fft_value *data, int64_t length) {
    if (!(length & (length - 1)) || !isfinite(data[0].re))
        return;
    data[0].im = data[0].re < 0 ? FLT_MIN : 0;
    if (length % 2 == 0)
        data[length / 2].im = 0;
}

/* Items are [outer, frame, inner], where the transformed axis lies between outer and inner. */
static void transform_frames(void *context, int64_t begin, int64_t end, int thread) {
    const step *s = context;
    const fourier_params *p = s->call.params;
    const fft *f = s->state;
    const shape *in = &p->signal;
    const tensor *y = &s->call.out[0];
    int64_t inner = shape_span(in, (int)p->axis + 1, in->rank - 1);
    int64_t in_parts = in->dims[in->rank - 1], out_parts = y->shape.dims[y->shape.rank - 1];
    int64_t bins = p->one_sided && !p->inverse ? p->length / 2 + 1 : p->length;
    double scale = p->inverse ? 1 / (double)p->length : 1;
    fft_value *data = (fft_value *)s->scratch + thread * f->room;
    for (int64_t i = begin; i < end; i++) {
        int64_t frame = i / inner;
        int64_t start = frame / p->frames * in->dims[p->axis] + frame % p->frames * p->frame_step;
        load_frame(&s->call, (start * inner + i % inner) * in_parts, inner * in_parts, data);
        fft_forward(f, data);
        if (in_parts == 1 && !p->inverse)
            settle_real_bins(data, p->length);
        int64_t to = (frame * bins * inner + i % inner) * out_parts;
        for (int64_t k = 0; k < bins; k++, to += inner * out_parts) {
            element_put(y, to, data[k].re * scale);
            if (out_parts == 2)
                element_put(y, to + 1, data[k].im * (p->inverse ? -scale : scale));
        }
    }
}

static tarn_status *run_fourier(step *s) {
    const fourier_params *p = s->call.params;
    shape lines = p->signal;
    lines.dims[p->axis] = p->frames;
    parallel_for(shape_span(&lines, 0, lines.rank - 1), 16 * ((const fft *)s->state)->room,
                 transform_frames, s);
    return NULL;
}

static tarn_status *prepare_fourier(prepare_context *context, step *s) {
    fft *f;
    size_t at_start;
    NEW(context->memory, f, 1);
    TRY(fft_make(context->memory, ((const fourier_params *)s->call.params)->length, f));
    s->state = f;
    s->run = run_fourier;
    return scratch_reserve(s, parallel_threads(), f->room, sizeof(fft_value), &at_start);
}

const kernel portable_fourier_kernels[] = {
    {"fourier", prepare_fourier},
    {0},
};

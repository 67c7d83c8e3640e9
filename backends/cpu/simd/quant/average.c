/* Average pooling from bytes to bytes, channels-last. Each window is summed exactly. */
#include "backends/backend.h"
#include "backends/cpu/simd/bytes.h"
#include "backends/cpu/simd/spans.h"
#include "base/parallel.h"
#include "graph/ops/quant/on_bytes.h"

enum { CHANNELS_AT_ONCE = 512 };

/* The taps of one output, along each spatial axis. */
typedef struct box {
    int rank;
    int64_t counts[MAX_RANK], steps[MAX_RANK];
    int64_t start, size;
    double divisor;
} box;

static box box_of(const pool *p, int64_t pixel) {
    box b = {p->rank - 2, .size = 1, .divisor = 1};
    int64_t stride = p->axes[1].in;
    for (int a = b.rank - 1; a >= 0; a--) {
        const window_axis *axis = &p->axes[a + 2];
        taps t = window_taps(axis, pixel % axis->out);
        b.divisor *= (double)window_divisor(axis, pixel % axis->out, p->count_padding);
        b.size *= b.counts[a] = t.count;
        b.start += t.count ? t.first * stride : 0;
        b.steps[a] = t.count > 1 ? axis->dilation * stride : 0;
        pixel /= axis->out;
        stride *= axis->in;
    }
    b.start += pixel * stride;
    return b;
}

static void sum_box(const box *b, const uint8_t *x, int64_t channels, int flip, int32_t *sums) {
    int64_t tap[MAX_RANK] = {0};
    for (int64_t t = 0; t < b->size; t++, next_index(tap, b->counts, b->rank)) {
        const uint8_t *from = x + b->start;
        for (int a = 0; a < b->rank; a++)
            from += tap[a] * b->steps[a];
        FOR_VECTORS(channels, vstore(sums + i, (vfloat)(vload_int(sums + i) +
                                                        (load_bytes(from + i, n) ^ flip))));
    }
}

/* An item is some channels of one pixel. */
static void average(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const call *c = context;
    const byte_average_params *p = c->params;
    const byte_rounder rounder = byte_rounder_of(byte_range_of(p->out.type, p->out.zero));
    int64_t channels = c->in[0].shape.dims[1], parts = ceil_div(channels, CHANNELS_AT_ONCE);
    int flip = sign_flip(p->in.type);
    for (int64_t item = begin; item < end; item++) {
        int64_t first = item % parts * CHANNELS_AT_ONCE;
        int64_t count = min_i64(CHANNELS_AT_ONCE, channels - first);
        box b = box_of(&p->twin.pool, item / parts);
        int32_t sums[CHANNELS_AT_ONCE], zeros = (int32_t)b.size * (p->in.zero + flip);
        memset(sums, 0, (size_t)round_up(count, LANES) * sizeof *sums);
        sum_box(&b, (const uint8_t *)c->in[0].data + first, count, flip, sums);
        float factor = (float)(p->in.scale / b.divisor / p->out.scale);
        uint8_t *y = (uint8_t *)c->out[0].data + item / parts * channels + first;
        QUANTIZE_SPAN(y, count, &rounder,
                      ((void)n, vto_float(vload_int(sums + i) - zeros) * factor))
    }
}

static tarn_status *run_average(step *s) {
    const tensor *y = &s->call.out[0];
    int64_t channels = y->shape.dims[1];
    int64_t items = tensor_count(y) / channels * ceil_div(channels, CHANNELS_AT_ONCE);
    parallel_for(items, 2 * tensor_count(&s->call.in[0]) / items + 32, average, &s->call);
    return NULL;
}

static tarn_status *prepare_average(prepare_context *context, step *s) {
    (void)context;
    step_use_layout(s, LAYOUT_CHANNELS_LAST);
    s->detail = "bytes:average";
    s->run = run_average;
    return NULL;
}

const kernel SIMD(byte_average_kernels)[] = {
    {"byte_average", prepare_average, KERNEL_PICKS_LAYOUTS},
    {0},
};

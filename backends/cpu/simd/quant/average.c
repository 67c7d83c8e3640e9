/* Average pooling from bytes to bytes, channels-last unless it is global. Each window is summed
 * exactly. */
#include "backends/backend.h"
#include "backends/cpu/simd/bytes.h"
#include "backends/cpu/simd/spans.h"
#include "base/parallel.h"
#include "graph/ops/quant/on_bytes.h"

enum { CHANNELS_AT_ONCE = 512, FEWEST_IN_SHORTS = 16, MOST_IN_SHORTS = 256 };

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

/* Adds `count` pixels that lie `step` apart. Even and odd channels are summed apart, in 16 bits. */
static void sum_line(const uint8_t *x, int64_t step, int64_t count, int64_t channels, int flip,
                     int32_t *sums) {
    int64_t at = 0;
    for (; count >= FEWEST_IN_SHORTS && at + VECTOR_BYTES <= channels; at += VECTOR_BYTES) {
        for (int64_t first = 0; first < count; first += MOST_IN_SHORTS) {
            vushort even = {0}, odd = {0};
            for (int64_t k = first; k < min_i64(first + MOST_IN_SHORTS, count); k++) {
                vint bytes = (vint)((vbytes)vload(x + k * step + at) ^ (uint8_t)flip);
                even += (vushort)even_unsigned(bytes);
                odd += (vushort)odd_unsigned(bytes);
            }
            for (int i = 0; i < VECTOR_BYTES / 2; i++) {
                sums[at + 2 * i] += even[i];
                sums[at + 2 * i + 1] += odd[i];
            }
        }
    }
    FOR_VECTORS(channels - at, {
        vint sum = vload_int(sums + at + i);
        for (int64_t k = 0; k < count; k++)
            sum += load_bytes(x + k * step + at + i, n) ^ flip;
        vstore(sums + at + i, (vfloat)sum);
    });
}

static void sum_box(box b, const uint8_t *x, int64_t channels, int flip, int32_t *sums) {
    int last = b.rank - 1;
    for (; last > 0 && b.steps[last - 1] == b.steps[last] * b.counts[last]; last--) {
        b.counts[last - 1] *= b.counts[last];
        b.steps[last - 1] = b.steps[last];
    }
    int64_t tap[MAX_RANK] = {0}, count = last < 0 ? 1 : b.counts[last];
    for (int64_t t = 0; t < b.size; t += count, next_index(tap, b.counts, last)) {
        const uint8_t *from = x + b.start;
        for (int a = 0; a < last; a++)
            from += tap[a] * b.steps[a];
        sum_line(from, last < 0 ? 0 : b.steps[last], count, channels, flip, sums);
    }
}

/* Of a plain tensor's whole planes. */
static void sum_planes(const uint8_t *x, int64_t size, int64_t planes, int flip, int32_t *sums) {
    for (int64_t plane = 0; plane < planes; plane++, x += size) {
        int64_t at = 0;
        vint total = {0};
        for (; at + VECTOR_BYTES <= size; at += VECTOR_BYTES) {
            vint bytes = (vint)((vbytes)vload(x + at) ^ (uint8_t)flip);
            vint pairs = (vint)(even_unsigned(bytes) + odd_unsigned(bytes));
            total += (pairs & 0xFFFF) + (pairs >> 16);
        }
        for (int lane = 0; lane < LANES; lane++)
            sums[plane] += total[lane];
        for (; at < size; at++)
            sums[plane] += x[at] ^ flip;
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
        const uint8_t *x = c->in[0].data;
        if (c->in[0].layout == LAYOUT_PLAIN)
            sum_planes(x + b.start + first * b.size, b.size, count, flip, sums);
        else
            sum_box(b, x + first, count, flip, sums);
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
    const pool *p = &((const byte_average_params *)s->call.params)->twin.pool;
    bool is_global = true;
    for (const window_axis *a = p->axes + 2; a < p->axes + p->rank; a++)
        is_global &= a->out == 1 && window_taps(a, 0).count == a->in;
    step_use_layout(s, is_global ? s->call.in[0].layout : LAYOUT_CHANNELS_LAST);
    s->detail = "bytes:average";
    s->run = run_average;
    return NULL;
}

const kernel SIMD(byte_average_kernels)[] = {
    {"byte_average", prepare_average, KERNEL_PICKS_LAYOUTS},
    {0},
};

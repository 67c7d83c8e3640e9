/* The left operand of an 8-bit product. */
#include "backends/cpu/simd/quant/product.h"

typedef struct copier {
    const uint8_t *input;
    int64_t size;
    uint8_t flip, padding;
} copier;

/* It may write a vector past the end, so runs must be copied in order. */
INLINE void copy_run(const copier *c, int64_t from, int64_t count, char *to) {
    int64_t i = 0;
    for (; i < count && from + i + VECTOR_BYTES <= c->size; i += VECTOR_BYTES)
        vstore(to + i, (vfloat)((vbytes)vload(c->input + from + i) ^ c->flip));
    for (; i < count; i++)
        to[i] = (char)(c->input[from + i] ^ c->flip);
}

INLINE void pad_run(const copier *c, int64_t count, char *to) {
    for (int64_t i = 0; i < count; i += VECTOR_BYTES)
        vstore(to + i, (vfloat)((vbytes){0} + c->padding));
}

/* `corner` is the window's first position along each axis, and `start` its offset. */
static void copy_border_patch(const byte_product *p, const copier *c, const int64_t *corner,
                              int64_t start, char *to) {
    const patches *patch = &p->patches;
    const window *w = patch->window;
    int last = w->rank - 1;
    int64_t channels = p->form.channels, taps = patch->taps_per_run;
    for (int64_t run = 0; run < patch->runs; run++, to += taps * channels) {
        const int64_t *steps = patch->tap_steps + run * w->rank;
        int64_t at = corner[last] + steps[last];
        int64_t begin = clamp_i64(-at, 0, taps),
                end = clamp_i64(w->axes[last].in - at, begin, taps);
        for (int a = 0; a < last; a++) {
            if ((uint64_t)(corner[a] + steps[a]) >= (uint64_t)w->axes[a].in)
                end = begin;
        }
        pad_run(c, begin * channels, to);
        copy_run(c, start + patch->offsets[run] + begin * channels, (end - begin) * channels,
                 to + begin * channels);
        pad_run(c, (taps - end) * channels, to + end * channels);
    }
}

static void copy_patches(const byte_product *p, const copier c, int64_t group, int64_t first,
                         const byte_rows *rows) {
    const patches patch = p->patches;
    int last = patch.window->rank - 1;
    const window_axis x = patch.window->axes[last];
    int64_t length = patch.taps_per_run * p->form.channels, last_inside = x.in - window_extent(&x);
    int64_t pitch = rows->pitch, end = first + rows->height;
    char *to = (char *)rows->data;
    while (first < end) {
        patch_line line = patches_line(&patch, first / x.out);
        for (int64_t o = first % x.out; o < x.out && first < end; o++, first++, to += pitch) {
            int64_t position = line.corner[last] = o * x.stride - x.pad_begin;
            int64_t start = line.start + position * patch.channels + group * p->form.channels;
            if (!line.inside || position < 0 || position > last_inside) {
                copy_border_patch(p, &c, line.corner, start, to);
                continue;
            }
            for (int64_t run = 0; run < patch.runs; run++)
                copy_run(&c, start + patch.offsets[run], length, to + run * length);
        }
    }
}

static bool has_signed_rows(const byte_product *p) {
    return SIGNED_QUADS && p->dot == DOT_QUADS;
}

byte_rows SIMD(find_rows)(const byte_product *p, int64_t matrix, int64_t first, int64_t height,
                          bool may_borrow, char *room) {
    const quantized *a = &p->rule.operands.a;
    int shift = has_signed_rows(p) ? 128 : 0, flip = sign_flip(a->data->type);
    int64_t depth = p->form.channels, pitch = p->conv ? p->matrices * depth : depth;
    byte_rows rows = {room, 4 * form_steps(&p->form), height,
                      (int32_t)per_filter(a->zero, 0) + flip - shift};
    copier c = {a->data->data, tensor_count(a->data), (uint8_t)(flip ^ shift), (uint8_t)rows.zero};
    if (p->patches.window) {
        copy_patches(p, c, matrix, first, &rows);
        return rows;
    }
    int64_t start = first * pitch +
                    (p->matmul ? matrix_offset(p->matmul, &p->matmul->a, matrix) : matrix * depth);
    if (may_borrow && !c.flip && depth == rows.pitch)
        return (byte_rows){(const char *)c.input + start, pitch, height, rows.zero};
    for (int64_t r = 0; r < height; r++)
        copy_run(&c, start + r * pitch, depth, room + r * rows.pitch);
    return rows;
}

void SIMD(sum_each_row)(const byte_product *p, const byte_rows *rows, int32_t *sums) {
    int64_t depth = p->form.taps * p->form.channels;
    uint8_t shift = has_signed_rows(p) ? 128 : 0;
    for (int64_t r = 0; r < rows->height; r++) {
        const uint8_t *row = (const uint8_t *)rows->data + r * rows->pitch;
        vuint lanes = {0};
        uint32_t sum = 0;
        int64_t k = 0;
        for (; k + VECTOR_BYTES <= depth; k += VECTOR_BYTES) {
            vint bytes = (vint)((vbytes)vload(row + k) ^ shift);
            lanes += (vuint)add_words((vushort)(even_unsigned(bytes) + odd_unsigned(bytes)));
        }
        for (; k < depth; k++)
            sum += row[k] ^ shift;
        for (int lane = 0; lane < LANES; lane++)
            sum += lanes[lane];
        sums[r] = (int32_t)(sum - shift * (uint32_t)depth);
    }
}

/* 8-bit depthwise convolution, channels-last.
 *
 * For one panel of channels, a band of the input is widened to a padded slab, in which each item
 * holds a position and those that the next taps read: two as int16, or with VNNI four as bytes. One
 * instruction then takes all those taps. */
#include "backends/cpu/simd/quant/product.h"
#include "base/parallel.h"

#define EACH_ROW UNROLLED for (int r = 0; r < TILE_ROWS; r++)
#define EACH_VECTOR UNROLLED for (int v = 0; v < vectors; v++)
#define EACH_COUNT_OF_VECTORS UNROLLED for (int vectors = 1; vectors <= PANEL_VECTORS; vectors *= 2)

enum { HAS_QUADS = QUADS_FEATURE != 0 && !SIGNED_QUADS };

typedef struct byte_depthwise {
    const window *window;
    int64_t channels, panels, taps;
    int64_t item_taps, items; /* in a window, each line of which has whole ones */
    const panel_row *weights; /* for each panel, its items and then their sums */
    /* A band is `band` outputs along the first axis, and all along the others. */
    int64_t band, bands, band_pixels, image_pixels;
    int64_t extents[MAX_RANK]; /* of a band's slab */
    int64_t spacing;           /* of its items along the last axis, in positions */
    int32_t *item_offsets, *pixel_offsets;
    int64_t slab_items;
    output_rule rule;
    char *scratch;
} byte_depthwise;

/* One panel's channels of a line of the input. A narrow panel reads others too, to no effect. */
typedef struct line_reader {
    const uint8_t *line; /* NULL in the padding */
    int64_t length, channels, width;
    const uint8_t *padding, *end; /* one position of that; and the end of the input */
    int32_t flip;
} line_reader;

/* A whole panel can be read from the result, which may be `room`. */
INLINE const uint8_t *position_at(const line_reader *r, int64_t position, uint8_t *room) {
    if ((uint64_t)position >= (uint64_t)r->length || !r->line)
        return r->padding;
    const uint8_t *at = r->line + position * r->channels;
    return __builtin_expect(r->end - at < PANEL_WIDTH, 0) ? memcpy(room, at, (size_t)r->width) : at;
}

INLINE void pair_up(const uint8_t *first, const uint8_t *second, int32_t flip, const int vectors,
                    panel_row *to) {
#if VECTOR_BYTES == 32
    (void)vectors;
    __m128i a = _mm_loadu_si128((const __m128i *)first),
            b = _mm_loadu_si128((const __m128i *)second);
    to->v[0] = (vint)_mm256_cvtepu8_epi16(_mm_unpacklo_epi8(a, b)) ^ flip;
    to->v[1] = (vint)_mm256_cvtepu8_epi16(_mm_unpackhi_epi8(a, b)) ^ flip;
#else
    EACH_VECTOR to->v[v] =
        (load_bytes(first + v * LANES, LANES) | load_bytes(second + v * LANES, LANES) << 16) ^ flip;
#endif
}

INLINE void make_pairs(const byte_depthwise *d, const line_reader r, int64_t position,
                       const int vectors, panel_row *to) {
    int last = d->window->rank - 1;
    int64_t gap = d->window->axes[last].dilation, spacing = d->spacing;
    uint8_t rooms[2][PANEL_WIDTH];
    for (const panel_row *end = to + d->extents[last]; to < end; to++, position += spacing)
        pair_up(position_at(&r, position, rooms[0]), position_at(&r, position + gap, rooms[1]),
                r.flip << 16 | r.flip, vectors, to);
}

/* Each position is shifted in from the top. */
INLINE void make_quads(const byte_depthwise *d, const line_reader r, int64_t position,
                       const int vectors, panel_row *to) {
    int64_t spacing = d->spacing, wanted = 4;
    uint32_t flip = (uint32_t)r.flip * 0x01010101u;
    uint8_t room[PANEL_WIDTH];
    vuint quads[PANEL_VECTORS] = {0};
    for (const panel_row *end = to + d->extents[d->window->rank - 1]; to < end; position++) {
        const uint8_t *x = position_at(&r, position, room);
        EACH_VECTOR quads[v] = quads[v] >> 8 | (vuint)load_bytes(x + v * LANES, LANES) << 24;
        if (--wanted)
            continue;
        EACH_VECTOR to->v[v] = (vint)(quads[v] ^ flip);
        to++;
        wanted = spacing;
    }
}

static void widen_line(const byte_depthwise *d, const line_reader *r, int64_t position,
                       panel_row *to) {
    EACH_COUNT_OF_VECTORS {
        if (vectors == vectors_for(r->width) && HAS_QUADS && d->item_taps == 4)
            make_quads(d, *r, position, vectors, to);
        else if (vectors == vectors_for(r->width))
            make_pairs(d, *r, position, vectors, to);
    }
}

/* `first` is the band's first output along the first axis. */
static void widen_slab(const byte_depthwise *d, line_reader r, const uint8_t *image, int64_t first,
                       panel_row *slab) {
    const window_axis *axes = d->window->axes;
    int last = d->window->rank - 1;
    int64_t index[MAX_RANK] = {0}, origin = first * axes[0].stride;
    do {
        int64_t line = 0;
        for (int a = 0; a < last && line >= 0; a++) {
            int64_t position = (a ? 0 : origin) + index[a] - axes[a].pad_begin;
            line = position >= 0 && position < axes[a].in ? line * axes[a].in + position : -1;
        }
        r.line = line < 0 ? NULL : image + line * r.length * r.channels;
        widen_line(d, &r, (last ? 0 : origin) - axes[last].pad_begin, slab);
        slab += d->extents[last];
    } while (next_index(index, d->extents, last));
}

/* Some pixels of a band, for one panel. */
typedef struct slab_product {
    const panel_row *slab, *weights;
    const column_rule *columns;
    int64_t first, count;
    panel_row *out;
} slab_product;

/* Whole tiles of pixels. Those past the band repeat its first. */
INLINE void sum_tiles(const byte_depthwise *d, slab_product p, const dot_kind kind,
                      const int vectors) {
    for (int64_t done = 0; done < p.count; done += TILE_ROWS) {
        const char *corners[TILE_ROWS];
        vint sums[TILE_ROWS][PANEL_VECTORS];
        EACH_ROW EACH_VECTOR sums[r][v] = p.columns->start.v[v];
        EACH_ROW corners[r] = (const char *)p.slab + d->pixel_offsets[p.first + done + r];
        for (int64_t item = 0; item < d->items; item++) {
            int64_t offset = d->item_offsets[item];
            EACH_VECTOR {
                vint w = p.weights[item].v[v];
                EACH_ROW sums[r][v] =
                    add_dot(kind, sums[r][v], ((const panel_row *)(corners[r] + offset))->v[v], w);
            }
        }
        EACH_ROW EACH_VECTOR p.out[done + r].v[v] = sums[r][v];
    }
}

__attribute__((noinline)) static void sum_pixels(const byte_depthwise *d, const slab_product *p) {
    EACH_COUNT_OF_VECTORS {
        if (vectors == vectors_for(p->columns->width) && HAS_QUADS && d->item_taps == 4)
            sum_tiles(d, *p, DOT_QUADS, vectors);
        else if (vectors == vectors_for(p->columns->width))
            sum_tiles(d, *p, DOT_WORDS, vectors);
    }
}

/* A job is one panel of one band. */
static void convolve(void *context, int64_t begin, int64_t end, int thread) {
    const byte_depthwise *d = context;
    const quantized *a = &d->rule.operands.a;
    panel_row *sums = (panel_row *)d->scratch + thread * (SUMMED_ROWS + d->slab_items);
    int32_t flip = sign_flip(a->data->type), zero = (int32_t)per_filter(a->zero, 0) + flip;
    uint8_t padding[PANEL_WIDTH];
    memset(padding, zero ^ flip, sizeof padding);
    int64_t image_size = shape_span(&a->data->shape, 1, a->data->shape.rank);
    for (int64_t job = begin; job < end; job++) {
        int64_t panel = job % d->panels, band = job / d->panels % d->bands;
        int64_t image = job / d->panels / d->bands, channel = panel * PANEL_WIDTH;
        line_reader r = {NULL,        d->window->axes[d->window->rank - 1].in,
                         d->channels, min_i64(PANEL_WIDTH, d->channels - channel),
                         padding,     (const uint8_t *)a->data->data + tensor_count(a->data),
                         flip};
        widen_slab(d, r, (const uint8_t *)a->data->data + image * image_size + channel,
                   band * d->band, sums + SUMMED_ROWS);
        const panel_row *weights = d->weights + panel * (d->items + 1);
        column_rule columns;
        SIMD(column_rule_of)
        (&d->rule, &(raw_terms){weights + d->items, zero}, channel, r.width, &columns);
        int64_t pixels = min_i64(d->band_pixels, d->image_pixels - band * d->band_pixels);
        int64_t at = (image * d->image_pixels + band * d->band_pixels) * d->channels + channel;
        for (int64_t done = 0; done < pixels; done += SUMMED_ROWS) {
            int64_t count = min_i64(SUMMED_ROWS, pixels - done);
            sum_pixels(d,
                       &(slab_product){sums + SUMMED_ROWS, weights, &columns, done, count, sums});
            SIMD(finish_rows)(&columns, sums, count, at + done * d->channels);
        }
        if (panel + 1 == d->panels || job + 1 == end) {
            int64_t earlier = min_i64(panel, job - begin) * PANEL_WIDTH;
            SIMD(activate_rows)(&d->rule, pixels, earlier + r.width, at - earlier);
        }
    }
}

static size_t weight_bytes(const byte_depthwise *d) {
    return (size_t)(d->panels * (d->items + 1)) * sizeof(panel_row);
}

static void group_weights(const byte_depthwise *d, const quantized *b, panel_row *packed) {
    int64_t line = d->window->axes[d->window->rank - 1].kernel, size = 4 / d->item_taps;
    int flip = sign_flip(b->data->type);
    memset(packed, 0, weight_bytes(d));
    for (int64_t channel = 0; channel < d->channels; channel++) {
        const uint8_t *filter = (const uint8_t *)b->data->data + channel * d->taps;
        char *items =
            (char *)(packed + channel / PANEL_WIDTH * (d->items + 1)) + channel % PANEL_WIDTH * 4;
        int32_t zero = (int32_t)per_filter(b->zero, channel) + flip, sum = 0;
        for (int64_t tap = 0; tap < d->taps; tap++) {
            int16_t w = (int16_t)((filter[tap] ^ flip) - zero);
            int64_t byte = (tap / line * round_up(line, d->item_taps) + tap % line) * size;
            memcpy(items + byte / 4 * (int64_t)sizeof(panel_row) + byte % 4, &w, (size_t)size);
            sum += w;
        }
        memcpy(items + d->items * (int64_t)sizeof(panel_row), &sum, sizeof sum);
    }
}

static tarn_status *run_depthwise(step *s) {
    byte_depthwise *d = s->state;
    product_operands o = product_operands_of(&s->call);
    d->rule = SIMD(output_rule_of)(&o, d->channels);
    d->scratch = s->scratch;
    if (!s->packed_inputs) {
        panel_row *packed = (panel_row *)(d->scratch + s->scratch_bytes - weight_bytes(d));
        group_weights(d, &o.b, packed);
        d->weights = packed;
    }
    parallel_for_groups(o.y.data->shape.dims[0] * d->bands * d->panels, d->panels,
                        d->band_pixels * PANEL_WIDTH * (d->items + 6) / 4, convolve, d);
    return NULL;
}

/* Sets the extents for a band of this many outputs, and gives the slab's items. */
static double size_slab(byte_depthwise *d, int64_t band) {
    double items = 1;
    for (int a = 0; a < d->window->rank; a++) {
        const window_axis *axis = &d->window->axes[a];
        int64_t reach = ((a ? axis->out : band) - 1) * axis->stride;
        d->extents[a] =
            a + 1 < d->window->rank
                ? reach + window_extent(axis)
                : (reach + (axis->kernel - 1) / d->item_taps * d->item_taps * axis->dilation) /
                          d->spacing +
                      1;
        items *= (double)d->extents[a];
    }
    return items;
}

/* The offset in the slab of each index below `dims`, in bytes, with these distances in positions.
 */
static void list_offsets(const byte_depthwise *d, const int64_t *dims, const int64_t *distances,
                         int32_t *offsets) {
    int64_t index[MAX_RANK] = {0};
    int last = d->window->rank - 1;
    do {
        int64_t offset = 0;
        for (int a = 0; a <= last; a++)
            offset = offset * d->extents[a] +
                     (index[a] * distances[a] >> (a == last && d->spacing == 2));
        *offsets++ = (int32_t)(offset * (int64_t)sizeof(panel_row));
    } while (next_index(index, dims, last + 1));
}

static tarn_status *plan_bands(prepare_context *context, byte_depthwise *d) {
    enum { MOST_SLAB_BYTES = 64 << 20 };
    const window_axis *axes = d->window->axes;
    int last = d->window->rank - 1;
    double fitting = (double)context->cpu->l2 / 8 / sizeof(panel_row);
    d->spacing = axes[last].stride % 2 ? 1 : 2;
    for (d->band = axes[0].out; d->band > 2 && size_slab(d, d->band) > fitting;)
        d->band = ceil_div(d->band, 2);
    double items = size_slab(d, d->band);
    if (items * sizeof(panel_row) > MOST_SLAB_BYTES)
        return declined();
    d->slab_items = (int64_t)items;
    d->bands = ceil_div(axes[0].out, d->band);
    d->band_pixels = d->image_pixels / axes[0].out * d->band;
    int64_t outputs[MAX_RANK], strides[MAX_RANK], counts[MAX_RANK], gaps[MAX_RANK];
    for (int a = 0; a <= last; a++) {
        outputs[a] = a ? axes[a].out : d->band;
        strides[a] = axes[a].stride;
        counts[a] = a == last ? ceil_div(axes[a].kernel, d->item_taps) : axes[a].kernel;
        gaps[a] = axes[a].dilation * (a == last ? d->item_taps : 1);
    }
    NEW(context->memory, d->pixel_offsets, (size_t)d->band_pixels + TILE_ROWS);
    NEW(context->memory, d->item_offsets, (size_t)d->items);
    list_offsets(d, outputs, strides, d->pixel_offsets);
    list_offsets(d, counts, gaps, d->item_offsets);
    return NULL;
}

static tarn_status *pack(const packing *p, void *target) {
    const step *s = p->context;
    product_operands o = product_operands_of(&s->call);
    group_weights(s->state, &o.b, target);
    return NULL;
}

static tarn_status *prepare_weights(prepare_context *context, step *s, const quantized *b) {
    byte_depthwise *d = s->state;
    if (b->data->constancy == VARIABLE ||
        (tensor_present(b->zero) && b->zero->constancy != MODEL_CONSTANT)) {
        s->scratch_bytes += weight_bytes(d);
        return NULL;
    }
    const int64_t format[] = {(intptr_t)pack,
                              (intptr_t)b->zero->data,
                              tensor_count(b->zero),
                              d->channels,
                              d->taps,
                              d->item_taps,
                              d->window->axes[d->window->rank - 1].kernel};
    void *packed;
    TRY(weights_pack(context->weights, context->memory,
                     &(packing){b->data, format, sizeof format, weight_bytes(d), pack, s},
                     &packed));
    d->weights = packed;
    s->packed_inputs = INPUT(b->data - s->call.in);
    return NULL;
}

/* Whether each weight, less its zero point, is sure to be a signed byte. */
static bool fits_signed_bytes(const quantized *b) {
    if (tensor_present(b->zero) && b->zero->constancy != MODEL_CONSTANT)
        return false;
    for (int64_t i = 0; i < max_i64(tensor_count(b->zero), 1); i++) {
        if ((int)per_filter(b->zero, i) + sign_flip(b->data->type) != 128)
            return false;
    }
    return true;
}

tarn_status *SIMD(prepare_byte_depthwise)(prepare_context *context, step *s) {
    enum { LARGEST = 1 << 16 };
    const conv_params *p = s->call.params;
    product_operands o = product_operands_of(&s->call);
    const shape *filter = &o.b.data->shape, *y = &o.y.data->shape;
    const window_axis *last = &p->window.axes[p->window.rank - 1];
    int64_t taps = shape_span(filter, 2, filter->rank);
    if (step_has_empty_input(s) || filter->dims[0] != p->groups || taps > LARGEST ||
        last->dilation > LARGEST)
        return declined();
    bool quads = HAS_QUADS && best_byte_dot(context->cpu) == DOT_QUADS && last->dilation == 1 &&
                 fits_signed_bytes(&o.b);
    int64_t item_taps = quads ? 4 : 2;
    byte_depthwise *d;
    NEW(context->memory, d, 1);
    *d = (byte_depthwise){&p->window,
                          p->groups,
                          ceil_div(p->groups, PANEL_WIDTH),
                          taps,
                          item_taps,
                          taps / last->kernel * ceil_div(last->kernel, item_taps),
                          .image_pixels = shape_span(y, 2, y->rank)};
    TRY(plan_bands(context, d));
    s->state = d;
    s->scratch_bytes =
        (size_t)(parallel_threads() * (SUMMED_ROWS + d->slab_items)) * sizeof(panel_row);
    TRY(prepare_weights(context, s, &o.b));
    use_channels_last(s, &o);
    s->in_place_inputs = call_residual_input(&s->call);
    s->detail = "bytes:depthwise";
    s->run = run_depthwise;
    return NULL;
}

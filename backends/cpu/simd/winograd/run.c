/* Takes blocks of tiles through the transforms and the products. */
#include "backends/cpu/simd/winograd/winograd.h"
#include "base/parallel.h"

static int64_t thread_floats(const winograd *w) {
    return max_i64(w->points * (w->input_pitch + w->product_pitch) + winograd_chunk_size(w),
                   round_up(winograd_direct_scratch(w), MEMORY_ALIGNMENT / sizeof(float)));
}

/* The scratch starts with an energy for each pixel of the input. */
static int64_t energy_floats(const winograd *w) {
    int64_t pixels = w->grid.dims[BATCH] * w->depth.in * w->height.in * w->width.in;
    return round_up(pixels, MEMORY_ALIGNMENT / sizeof(float));
}

size_t SIMD(winograd_scratch_bytes)(const winograd *w, int threads) {
    return (size_t)(energy_floats(w) + threads * thread_floats(w)) * sizeof(float);
}

/* Some tiles of the grid, for panels [first_panel, end_panel). */
typedef struct block {
    int64_t first, tiles, first_panel, end_panel;
} block;

/* Threads that share a block each transform it. The one with its first panel also computes its
 * outliers. */
static void run_block(const winograd *w, const call *c, block b, float *scratch, int thread) {
    float *input = scratch + energy_floats(w) + thread * thread_floats(w);
    float *products = input + w->points * w->input_pitch;
    uint64_t outliers = SIMD(winograd_find_outliers)(w, scratch, b.first, b.tiles);
    for (uint64_t left = b.first_panel ? 0 : outliers; left; left &= left - 1)
        SIMD(winograd_direct_tile)(w, c, b.first + __builtin_ctzll(left), input);
    if (__builtin_popcountll(outliers) == b.tiles)
        return;
    (w->is_sequence ? SIMD(winograd_sequence_input)
                    : SIMD(winograd_input))(w, c->in[0].data, b.first, b.tiles, input);
    for (int64_t panel = b.first_panel; panel < b.end_panel; panel++) {
        SIMD(winograd_multiply)
        (w, input, b.tiles, panel, products, products + w->points * w->product_pitch);
        SIMD(winograd_output)(w, c, products, b.first, b.tiles, outliers, panel);
    }
}

/* An item is one panel of one block. */
static void run_items(void *context, int64_t begin, int64_t end, int thread) {
    const step *s = context;
    const winograd *w = s->state;
    int64_t panels = winograd_panels(w);
    for (int64_t index = begin / panels; index * panels < end; index++) {
        int64_t first = index * w->block_tiles;
        block b = {first, min_i64(w->block_tiles, shape_count(&w->grid) - first),
                   max_i64(begin - index * panels, 0), min_i64(end - index * panels, panels)};
        run_block(w, &s->call, b, s->scratch, thread);
    }
}

static void measure_pixels(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const step *s = context;
    SIMD(winograd_energies)(s->state, s->call.in[0].data, begin, end, s->scratch);
}

tarn_status *SIMD(run_winograd)(step *s) {
    const winograd *w = s->state;
    parallel_for(tensor_count(s->call.in) / w->channels, w->channels, measure_pixels, s);
    int64_t blocks = ceil_div(shape_count(&w->grid), w->block_tiles);
    parallel_for_groups(blocks * winograd_panels(w), winograd_panels(w),
                        w->points * w->terms * w->block_tiles, run_items, s);
    return NULL;
}

void SIMD(winograd_band)(const void *state, const band *b) {
    const winograd *w = state;
    const window_axis *a = &w->height;
    int64_t top = b->sample * a->in + clamp_i64(b->begin - a->pad_begin, 0, a->in);
    int64_t bottom = b->sample * a->in + clamp_i64(b->end + 2 - a->pad_begin, 0, a->in);
    SIMD(winograd_energies)
    (w, b->call->in[0].data, top * w->width.in, bottom * w->width.in, b->scratch);
    int64_t across = w->grid.dims[COLUMN];
    int64_t first = (b->sample * w->grid.dims[ROW] + b->begin / w->side) * across;
    int64_t tiles = ceil_div(b->end - b->begin, w->side) * across;
    int64_t each = round_up(ceil_div(tiles, ceil_div(tiles, w->block_tiles)), GROUP_TILES);
    for (int64_t done = 0; done < tiles; done += each)
        run_block(w, b->call,
                  (block){first + done, min_i64(each, tiles - done), 0, winograd_panels(w)},
                  b->scratch, 0);
}

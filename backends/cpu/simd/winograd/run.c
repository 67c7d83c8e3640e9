/* Takes blocks of tiles through the transforms and the products. */
#include "backends/cpu/simd/winograd/winograd.h"
#include "base/parallel.h"

static int64_t thread_floats(const winograd *w) {
    return max_i64(w->points * (w->input_pitch + w->product_pitch),
                   round_up(winograd_direct_scratch(w), MEMORY_ALIGNMENT / sizeof(float)));
}

/* The scratch starts with an energy for each pixel of the input. */
static int64_t energy_floats(const winograd *w) {
    int64_t pixels = w->grid.dims[BATCH] * w->depth.in * w->height.in * w->width.in;
    return round_up(pixels, MEMORY_ALIGNMENT / sizeof(float));
}

size_t SIMD(winograd_scratch_bytes)(const winograd *w) {
    return (size_t)(energy_floats(w) + parallel_threads() * thread_floats(w)) * sizeof(float);
}

/* An item is one panel of one block. Threads that share a block each transform it; the one with its
 * first panel also computes its outliers. */
static void run_items(void *context, int64_t begin, int64_t end, int thread) {
    const step *s = context;
    const winograd *w = s->state;
    const float *energies = s->scratch;
    float *input = (float *)s->scratch + energy_floats(w) + thread * thread_floats(w);
    float *products = input + w->points * w->input_pitch;
    uint64_t outliers = 0;
    for (int64_t item = begin; item < end; item++) {
        int64_t panel = item % winograd_panels(w),
                first = item / winograd_panels(w) * w->block_tiles;
        int64_t count = min_i64(w->block_tiles, shape_count(&w->grid) - first);
        bool enters_block = item == begin || panel == 0;
        if (enters_block)
            outliers = SIMD(winograd_find_outliers)(w, energies, first, count);
        for (uint64_t left = panel ? 0 : outliers; left; left &= left - 1)
            SIMD(winograd_direct_tile)(w, &s->call, first + __builtin_ctzll(left), input);
        if (__builtin_popcountll(outliers) == count)
            continue;
        if (enters_block)
            (w->is_sequence ? SIMD(winograd_sequence_input)
                            : SIMD(winograd_input))(w, s->call.in[0].data, first, count, input);
        SIMD(winograd_multiply)(w, input, count, panel, products);
        SIMD(winograd_output)(w, &s->call, products, first, count, outliers, panel);
    }
}

tarn_status *SIMD(run_winograd)(step *s) {
    const winograd *w = s->state;
    SIMD(winograd_energies)(w, s->call.in[0].data, winograd_scales(w, w->weights), s->scratch);
    int64_t blocks = ceil_div(shape_count(&w->grid), w->block_tiles);
    parallel_for_groups(blocks * winograd_panels(w), winograd_panels(w),
                        w->points * w->terms * w->block_tiles, run_items, s);
    return NULL;
}

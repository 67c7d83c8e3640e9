#include "backends/cpu/simd/product/conv.h"

#include "backends/cpu/simd/product/panel.h"
#include "base/parallel.h"

static int64_t first_filter(const convolution *conv, int64_t panel) {
    return panel / conv->panels * conv->filters + panel % conv->panels * PANEL_WIDTH;
}

static int64_t panel_width(const convolution *conv, int64_t panel) {
    return min_i64(PANEL_WIDTH, conv->filters - panel % conv->panels * PANEL_WIDTH);
}

static void list_rows(const convolution *conv, int64_t first, int64_t count, const float **rows,
                      float *copies) {
    const call *operands = &conv->step->call;
    if (!conv->has_prologue) {
        patches_list(&conv->patches, operands->in[0].data, first, count, TILE_ROWS, rows, copies);
        return;
    }
    SIMD(run_prologue)(operands, first, count, copies);
    for (int64_t r = 0; r < count; r++)
        rows[r] = copies + r * conv->channels;
}

/* An item is one panel of one block of pixels. */
static void convolve(void *context, int64_t begin, int64_t end, int thread) {
    const convolution *conv = context;
    const call *operands = &conv->step->call;
    char *scratch = (char *)conv->step->scratch + (size_t)thread * conv->thread_bytes;
    const float **rows = (const float **)scratch;
    product p = {.rows = rows,
                 .runs = conv->patches.runs,
                 .run_length = conv->patches.taps_per_run * conv->channels,
                 .most_depth = conv->most_depth,
                 .scale = 1,
                 .out_stride = conv->groups * conv->filters};
    int64_t panels = conv->groups * conv->panels;
    for (int64_t item = begin; item < end; item++) {
        int64_t panel = item % panels, first = item / panels * conv->block_pixels;
        p.height = min_i64(conv->block_pixels, conv->pixels - first);
        if (item == begin || panel == 0)
            list_rows(conv, first, p.height, rows, (float *)(scratch + conv->list_bytes));
        if (conv->weight_type == TARN_FLOAT32)
            p.panel = conv->weights + panel * panel_floats(conv);
        else
            SIMD(widen_panel)
        (&p, conv->weight_type, (const uint16_t *)conv->weights + panel * panel_floats(conv),
         (float *)(scratch + conv->panel_at));
        p.width = panel_width(conv, panel);
        p.shift =
            conv->depthwise ? first_filter(conv, panel) : panel / conv->panels * conv->channels;
        product_aim(&p, operands, first, first_filter(conv, panel));
        (conv->depthwise ? SIMD(multiply_depthwise) : SIMD(multiply_panel))(&p);
        if (item + 1 == end || panel + 1 == panels) {
            int64_t own_first_panel = max_i64(panel - (item - begin), 0);
            int64_t earlier = first_filter(conv, panel) - first_filter(conv, own_first_panel);
            SIMD(product_activate)(&p, earlier);
        }
    }
}

tarn_status *SIMD(run_conv)(step *s) {
    convolution *conv = s->state;
    conv->step = s;
    if (conv->packs_each_run) {
        blocked_form form = weight_form(conv);
        conv->weights = (float *)((char *)s->scratch + s->scratch_bytes - conv->weight_bytes);
        blocked_pack(&form, s->call.in[1].data, conv->weights);
    }
    parallel_for_groups(ceil_div(conv->pixels, conv->block_pixels) * conv->groups * conv->panels,
                        conv->groups * conv->panels, conv->block_pixels * panel_floats(conv) / 4,
                        convolve, conv);
    return NULL;
}

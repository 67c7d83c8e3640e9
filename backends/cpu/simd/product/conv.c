#include "backends/cpu/simd/product/conv.h"

#include "backends/cpu/simd/product/groups.h"
#include "base/parallel.h"

static int64_t first_filter(const convolution *conv, int64_t panel) {
    return panel / conv->panels * conv->filters + panel % conv->panels * PANEL_WIDTH;
}

static int64_t panel_width(const convolution *conv, int64_t panel) {
    return min_i64(PANEL_WIDTH, conv->filters - panel % conv->panels * PANEL_WIDTH);
}

static void list_rows(const convolution *conv, const call *operands, int64_t first, int64_t count,
                      const float **rows, float *copies) {
    if (!conv->has_prologue) {
        patches_list(&conv->patches, operands->in[0].data, first, count, TILE_ROWS, rows, copies);
        return;
    }
    SIMD(run_prologue)(operands, first, count, copies);
    for (int64_t r = 0; r < count; r++)
        rows[r] = copies + r * conv->channels;
}

/* Some pixels, counted over the batch, for panels [first_panel, end_panel). */
typedef struct block {
    int64_t first, pixels, first_panel, end_panel;
} block;

static void convolve_block(const convolution *conv, const call *operands, block b, char *scratch) {
    static void (*const multiply[])(const product *) = {
        [CONV_DIRECT] = SIMD(multiply_panel),
        [CONV_DEPTHWISE] = SIMD(multiply_depthwise),
        [CONV_SMALL_GROUPS] = SIMD(multiply_small_groups),
    };
    const float **rows = (const float **)scratch;
    product p = {.rows = rows,
                 .height = b.pixels,
                 .runs = conv->patches.runs,
                 .run_length = conv->patches.taps_per_run * conv->channels,
                 .most_depth = conv->most_depth,
                 .scale = 1,
                 .out_stride = conv->groups * conv->filters};
    list_rows(conv, operands, b.first, b.pixels, rows, (float *)(scratch + conv->list_bytes));
    for (int64_t panel = b.first_panel; panel < b.end_panel; panel++) {
        if (conv->weight_type == TARN_FLOAT32)
            p.panel = conv->weights + panel * panel_floats(conv);
        else
            SIMD(widen_panel)
        (&p, conv->weight_type, (const uint16_t *)conv->weights + panel * panel_floats(conv),
         (float *)(scratch + conv->panel_at));
        p.panels_after = b.end_panel - panel - 1;
        p.width = panel_width(conv, panel);
        p.shift = conv->method == CONV_DIRECT ? panel / conv->panels * conv->channels
                                              : first_filter(conv, panel);
        product_aim(&p, operands, b.first, first_filter(conv, panel));
        multiply[conv->method](&p);
    }
    SIMD(product_activate)
    (&p, first_filter(conv, b.end_panel - 1) - first_filter(conv, b.first_panel));
}

/* An item is one panel of one block of pixels. */
static void convolve(void *context, int64_t begin, int64_t end, int thread) {
    const step *s = context;
    const convolution *conv = s->state;
    int64_t panels = conv->groups * conv->panels;
    for (int64_t index = begin / panels; index * panels < end; index++) {
        int64_t first = index * conv->block_pixels;
        block b = {first, min_i64(conv->block_pixels, conv->pixels - first),
                   max_i64(begin - index * panels, 0), min_i64(end - index * panels, panels)};
        convolve_block(conv, &s->call, b, (char *)s->scratch + (size_t)thread * conv->thread_bytes);
    }
}

void SIMD(convolve_band)(const void *state, const band *b) {
    const convolution *conv = state;
    int64_t line = shape_span(&b->call->out->shape, 3, b->call->out->shape.rank);
    int64_t first = (b->sample * conv->bands.axis.out + b->begin) * line;
    int64_t pixels = (b->end - b->begin) * line;
    int64_t each = round_up(ceil_div(pixels, ceil_div(pixels, conv->block_pixels)), TILE_ROWS);
    for (int64_t done = 0; done < pixels; done += each)
        convolve_block(
            conv, b->call,
            (block){first + done, min_i64(each, pixels - done), 0, conv->groups * conv->panels},
            b->scratch);
}

tarn_status *SIMD(run_conv)(step *s) {
    convolution *conv = s->state;
    if (conv->packs_each_run) {
        blocked_form form = weight_form(conv);
        conv->weights = (float *)((char *)s->scratch + s->scratch_bytes - conv->weight_bytes);
        blocked_pack(&form, s->call.in[1].data, conv->weights);
    }
    parallel_for_groups(ceil_div(conv->pixels, conv->block_pixels) * conv->groups * conv->panels,
                        conv->groups * conv->panels, conv->block_pixels * panel_floats(conv) / 4,
                        convolve, s);
    return NULL;
}

#include "backends/cpu/simd/product/groups.h"

#include "backends/cpu/simd/product/output.h"

#define EACH_ROW UNROLLED for (int r = 0; r < TILE_ROWS; r++)

static tarn_status *pack(const packing *p, void *target) {
    const shape *w = &p->source->shape;
    int64_t size = w->dims[1], taps = shape_span(w, 2, w->rank);
    memset(target, 0, p->bytes);
    for (int64_t i = 0; i < shape_count(w); i++) {
        int64_t filter = i / taps / size, diagonal = (filter ^ i / taps) % size;
        int64_t chunk = (filter / LANES * size + diagonal) / PANEL_VECTORS;
        int64_t vector = (chunk * taps + i % taps) * PANEL_VECTORS + diagonal % PANEL_VECTORS;
        memcpy((float *)target + vector * LANES + (filter % LANES ^ diagonal),
               tensor_at(p->source, i), sizeof(float));
    }
    return NULL;
}

tarn_status *SIMD(pack_small_groups)(prepare_context *context, const tensor *weights, size_t bytes,
                                     void **packed) {
    const int64_t format[] = {(intptr_t)pack, weights->shape.dims[0], weights->shape.dims[1]};
    return weights_pack(context->weights, context->memory,
                        &(packing){weights, format, sizeof format, bytes, pack}, packed);
}

/* Vector `v` of a tile, of which `lanes` are real. Rows past `height` repeat the first. */
INLINE void sum_vector(const product *p, const float *const *tile, int64_t height, int v,
                       int64_t lanes, tile_sums totals) {
    const float *weights = p->panel + v * p->runs * p->run_length * LANES;
    int64_t shift = p->shift + v * LANES;
    for (int32_t first = 0; first < p->run_length; first += PANEL_VECTORS) {
        tile_sums sums = {0};
        const float *const *rows = tile;
        for (int64_t run = p->runs; run; run--, rows += TILE_ROWS, weights += PANEL_WIDTH) {
            vfloat right[PANEL_VECTORS];
            UNROLLED for (int d = 0; d < PANEL_VECTORS; d++) right[d] = vload(weights + d * LANES);
            EACH_ROW {
                vfloat x = vload_lanes(rows[r < height ? r : 0] + shift, lanes);
                UNROLLED for (int d = 0; d < PANEL_VECTORS; d++) sums[r][d] =
                    vfma(x, right[d], sums[r][d]);
            }
        }
        EACH_ROW {
            vfloat total = first ? totals[r][v] : (vfloat){0};
            UNROLLED for (int d = 0; d < PANEL_VECTORS; d++) total +=
                (vfloat)vpermute((vint)sums[r][d], vlane_numbers() ^ (first + d));
            totals[r][v] = total;
        }
    }
}

void SIMD(multiply_small_groups)(const product *p) {
    output_stage stage = output_stage_of(p);
    for (int64_t first = 0; first < p->height; first += TILE_ROWS) {
        const float *const *tile = p->rows + first * p->runs;
        int64_t height = min_i64(TILE_ROWS, p->height - first);
        tile_sums totals;
        for (int v = 0; v < PANEL_VECTORS && stage.lanes[v]; v++) {
            if (height == TILE_ROWS && stage.lanes[v] == LANES)
                sum_vector(p, tile, TILE_ROWS, v, LANES, totals);
            else
                sum_vector(p, tile, height, v, stage.lanes[v], totals);
        }
        for (int64_t r = 0, at = first * p->out_stride; r < height; r++, at += p->out_stride)
            store_row(&stage, totals[r], p->residual ? p->residual + at : NULL, p->out + at, 0);
    }
}

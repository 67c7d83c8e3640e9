#include "backends/backend.h"
#include "backends/cpu/support/element.h"
#include "base/parallel.h"
#include "graph/ops/nn/grid.h"

enum { MOST_AXES = 3 };

/* From -1 to 1. */
static double coordinate(const call *c, int64_t at, int64_t length) {
    bool corners = ((const grid_params *)c->params)->align_corners && length > 1;
    return (corners ? 2.0 * (double)at / (double)(length - 1)
                    : (2.0 * (double)at + 1) / (double)length) -
           1;
}

/* Coordinate k of point i is starts[k] + slopes[k] * i. Returns how many points it wrote. */
static int64_t write_point_pairs(float *to, int64_t length, const double *starts,
                                 const double *slopes) {
    typedef double point __attribute__((vector_size(2 * sizeof(double))));
    typedef float two_points __attribute__((vector_size(4 * sizeof(float))));
    point start = {starts[0], starts[1]}, slope = {slopes[0], slopes[1]}, at = {0};
    for (int64_t i = 0; i < length / 2; i++, at += 2) {
        two_points both = __builtin_convertvector(
            __builtin_shufflevector(start + slope * at, start + slope * (at + 1), 0, 1, 2, 3),
            two_points);
        memcpy(to + 4 * i, &both, sizeof both);
    }
    return length / 2 * 2;
}

static void transform_rows(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const call *c = context;
    const tensor *theta = &c->in[0], grid = c->out[0];
    const int64_t *dims = grid.shape.dims;
    int axes = grid.shape.rank - 2;
    int64_t index[MAX_RANK] = {0}, length = dims[axes];
    double gap = coordinate(c, 1, length) - coordinate(c, 0, length);
    unravel_index(begin, dims, axes, index);
    for (int64_t row = begin; row < end; row++, next_index(index, dims, axes)) {
        double starts[MOST_AXES] = {0}, slopes[MOST_AXES] = {0};
        for (int k = 0; k < axes; k++) {
            int64_t first = (index[0] * axes + k) * (axes + 1);
            slopes[k] = element_get(theta, first) * gap;
            starts[k] = element_get(theta, first + axes);
            for (int j = 0; j < axes; j++)
                starts[k] +=
                    element_get(theta, first + j) * coordinate(c, index[axes - j], dims[axes - j]);
        }
        int64_t offset = row * length * axes, i = 0;
        if (grid.type == TARN_FLOAT32 && axes == 2)
            i = write_point_pairs((float *)grid.data + offset, length, starts, slopes);
        for (; i < length; i++) {
#pragma GCC unroll 3
            for (int k = 0; k < axes; k++)
                element_put(&grid, offset + i * axes + k, starts[k] + slopes[k] * (double)i);
        }
    }
}

static tarn_status *run_affine_grid(step *s) {
    const shape *out = &s->call.out[0].shape;
    parallel_for(shape_span(out, 0, out->rank - 2), 4 * out->dims[out->rank - 2] + 64,
                 transform_rows, &s->call);
    return NULL;
}

const kernel portable_affine_grid_kernels[] = {{"AffineGrid", .run = run_affine_grid}, {0}};

/* Antialiased bilinear resizing: the filter of Pillow and torchvision, which most models were
 * trained with. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli/formats/picture.h"
#include "cli/support/alloc.h"

/* The source pixels along one axis that make up one target pixel, under a triangle. */
typedef struct window {
    int64_t first, end;
    double centre, radius;
} window;

static window window_for(int64_t index, int64_t source_size, int64_t target_size) {
    double scale = (double)source_size / (double)target_size;
    window w = {.centre = ((double)index + 0.5) * scale, .radius = fmax(scale, 1)};
    w.first = (int64_t)fmax(w.centre - w.radius + 0.5, 0);
    w.end = (int64_t)fmin(w.centre + w.radius + 0.5, (double)source_size);
    return w;
}

static double weight_at(window w, int64_t index) {
    return fmax(1 - fabs((double)index + 0.5 - w.centre) / w.radius, 0);
}

/* Blends a window of rows into one row of the source's width. */
static void blend_rows(const picture *p, window rows, double *blend) {
    double total = 0;
    for (int64_t y = rows.first; y < rows.end; y++)
        total += weight_at(rows, y);
    memset(blend, 0, (size_t)p->width * 3 * sizeof *blend);
    for (int64_t y = rows.first; y < rows.end; y++) {
        double weight = weight_at(rows, y) / total;
        const unsigned char *row = p->origin + y * p->y_step;
        for (int64_t x = 0; x < p->width; x++)
            for (int c = 0; c < 3; c++)
                blend[3 * x + c] += weight * row[x * p->x_step + c];
    }
}

static void blend_columns(const double *row, window columns, float *pixel) {
    double total = 0, sums[3] = {0};
    for (int64_t x = columns.first; x < columns.end; x++) {
        double weight = weight_at(columns, x);
        total += weight;
        for (int c = 0; c < 3; c++)
            sums[c] += weight * row[3 * x + c];
    }
    for (int c = 0; c < 3; c++)
        pixel[c] = (float)(sums[c] / total);
}

float *picture_resize(const picture *p, int64_t height, int64_t width) {
    float *result = allocate((size_t)(height * width), 3 * sizeof *result);
    double *row = allocate((size_t)p->width, 3 * sizeof *row);
    for (int64_t y = 0; y < height; y++) {
        blend_rows(p, window_for(y, p->height, height), row);
        for (int64_t x = 0; x < width; x++)
            blend_columns(row, window_for(x, p->width, width), result + 3 * (y * width + x));
    }
    free(row);
    return result;
}

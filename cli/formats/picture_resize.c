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

/* Along one axis: the picture's length once scaled, and where in that the target starts. */
typedef struct framing {
    int64_t scaled, start;
} framing;

/* A crop is cut as torchvision does it, and a letterbox is placed as YOLO's is. */
static framing frame(picture_fit fit, int64_t own, int64_t target, int64_t other_own,
                     int64_t other_target) {
    bool sticks_out = own * other_target > target * other_own;
    if (fit == FIT_STRETCH || sticks_out != (fit == FIT_CROP))
        return (framing){target, 0};
    int64_t length = own * other_target, whole = length / other_own;
    if (fit == FIT_CROP)
        return (framing){whole, llrint((double)(whole - target) / 2)};

    int64_t scaled = llrint(fmax((double)length / (double)other_own, 1));
    return (framing){scaled, -((target - scaled) / 2)};
}

float *picture_resize(const picture *p, picture_fit fit, int64_t height, int64_t width) {
    enum { BORDER_LEVEL = 114 };
    float *result = allocate((size_t)(height * width), 3 * sizeof *result);
    double *row = allocate((size_t)p->width, 3 * sizeof *row);
    framing down = frame(fit, p->height, height, p->width, width),
            across = frame(fit, p->width, width, p->height, height);
    float *pixel = result;
    for (int64_t y = down.start; y < down.start + height; y++) {
        bool has_row = y >= 0 && y < down.scaled;
        if (has_row)
            blend_rows(p, window_for(y, p->height, down.scaled), row);
        for (int64_t x = across.start; x < across.start + width; x++, pixel += 3) {
            if (has_row && x >= 0 && x < across.scaled)
                blend_columns(row, window_for(x, p->width, across.scaled), pixel);
            else
                pixel[0] = pixel[1] = pixel[2] = BORDER_LEVEL;
        }
    }
    free(row);
    return result;
}

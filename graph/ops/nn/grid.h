/* GridSample and AffineGrid. */
#ifndef TARN_GRAPH_OPS_NN_GRID_H
#define TARN_GRAPH_OPS_NN_GRID_H

#include <stdbool.h>

typedef enum sample_mode { SAMPLE_LINEAR, SAMPLE_NEAREST, SAMPLE_CUBIC } sample_mode;
typedef enum sample_padding { SAMPLE_ZEROS, SAMPLE_BORDER, SAMPLE_REFLECTION } sample_padding;

typedef struct grid_params {
    bool align_corners;
    sample_mode mode;
    sample_padding padding;
} grid_params;

#endif

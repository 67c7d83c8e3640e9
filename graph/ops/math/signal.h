/* DFT, STFT, the window functions and MelWeightMatrix. */
#ifndef TARN_GRAPH_OPS_MATH_SIGNAL_H
#define TARN_GRAPH_OPS_MATH_SIGNAL_H

#include "graph/op.h"

enum { STFT_WINDOW = 2 };

/* DFT is a transform of one frame. */
typedef struct fourier_params {
    bool inverse;
    bool one_sided;
    int64_t axis;
    /* Set by `infer`. */
    int64_t length;
    int64_t frames;
    int64_t frame_step;
    bool windowed;
    shape signal; /* the input's, ending in the axis of a number's parts even if it has none */
} fourier_params;

/* The variants of the window engine. */
enum { WINDOW_HANN, WINDOW_HAMMING, WINDOW_BLACKMAN };

typedef struct signal_table_params {
    tarn_dtype type;
    bool periodic;
} signal_table_params;

enum { MEL_BINS, MEL_DFT_LENGTH, MEL_SAMPLE_RATE, MEL_LOWER_EDGE, MEL_UPPER_EDGE };

#endif

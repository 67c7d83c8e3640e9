/* The discrete Fourier transform of any length in O(n log n): in steps of 2 to 7, and with
 * Bluestein's algorithm on top of that for lengths that have a larger prime factor. */
#ifndef TARN_BACKENDS_CPU_SUPPORT_FFT_H
#define TARN_BACKENDS_CPU_SUPPORT_FFT_H

#include "base/memory.h"

typedef struct fft_value {
    double re;
    double im;
} fft_value;

typedef struct fft {
    int64_t length;
    int64_t points; /* of the transforms that are done */
    int64_t room;
    fft_value *roots;
    fft_value *chirp; /* NULL if `length` is `points` */
    fft_value *chirp_spectrum;
} fft;

TARN_MUST_USE tarn_status *fft_make(region *r, int64_t length, fft *f);

/* Transforms the first `length` values in place. `data` must hold `room`. */
void fft_forward(const fft *f, fft_value *data);

#endif

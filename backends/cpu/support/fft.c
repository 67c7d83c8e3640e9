#include "backends/cpu/support/fft.h"

#include <math.h>
#include <string.h>

static fft_value times(fft_value a, fft_value b) {
    return (fft_value){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

static fft_value conjugate(fft_value a) {
    return (fft_value){a.re, -a.im};
}

static fft_value clockwise(int64_t part, int64_t whole) {
    double angle = -2 * M_PI * (double)part / (double)whole;
    return (fft_value){cos(angle), sin(angle)};
}

static void transform_room(const fft *f, fft_value *data) {
    int64_t n = f->room;
    for (int64_t i = 1, reversed = 0; i < n; i++) {
        int64_t bit = n / 2;
        for (; reversed & bit; bit /= 2)
            reversed ^= bit;
        reversed |= bit;
        if (i < reversed) {
            fft_value held = data[i];
            data[i] = data[reversed];
            data[reversed] = held;
        }
    }
    for (int64_t half = 1, spacing = n / 2; half < n; half *= 2, spacing /= 2) {
        for (fft_value *block = data; block < data + n; block += 2 * half) {
            for (int64_t k = 0; k < half; k++) {
                fft_value even = block[k], odd = times(block[half + k], f->roots[k * spacing]);
                block[k] = (fft_value){even.re + odd.re, even.im + odd.im};
                block[half + k] = (fft_value){even.re - odd.re, even.im - odd.im};
            }
        }
    }
}

tarn_status *fft_make(region *r, int64_t length, fft *f) {
    *f = (fft){length, 1};
    bool direct = !(length & (length - 1));
    while (f->room < (direct ? length : 2 * length - 1))
        f->room *= 2;
    NEW(r, f->roots, (size_t)(f->room / 2 + 1));
    for (int64_t k = 0; k < f->room / 2; k++)
        f->roots[k] = clockwise(k, f->room);
    if (direct)
        return NULL;
    NEW(r, f->chirp, (size_t)length);
    NEW(r, f->chirp_spectrum, (size_t)f->room);
    /* The square of k is kept modulo the period, where it neither overflows nor loses precision. */
    for (int64_t k = 0, square = 0; k < length; square = (square + 2 * k + 1) % (2 * length), k++) {
        f->chirp[k] = clockwise(square, 2 * length);
        f->chirp_spectrum[k] = f->chirp_spectrum[k ? f->room - k : 0] =
            times(conjugate(f->chirp[k]), (fft_value){1 / (double)f->room, 0});
    }
    transform_room(f, f->chirp_spectrum);
    return NULL;
}

void fft_forward(const fft *f, fft_value *data) {
    if (!f->chirp) {
        transform_room(f, data);
        return;
    }
    for (int64_t k = 0; k < f->length; k++)
        data[k] = times(data[k], f->chirp[k]);
    memset(data + f->length, 0, (size_t)(f->room - f->length) * sizeof *data);
    transform_room(f, data);
    /* Conjugating before and after makes the second transform an inverse. */
    for (int64_t k = 0; k < f->room; k++)
        data[k] = conjugate(times(data[k], f->chirp_spectrum[k]));
    transform_room(f, data);
    for (int64_t k = 0; k < f->length; k++)
        data[k] = times(conjugate(data[k]), f->chirp[k]);
}

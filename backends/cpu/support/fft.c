#include "backends/cpu/support/fft.h"

#include "base/arithmetic.h"

#include <math.h>
#include <string.h>

enum { LARGEST_RADIX = 7 };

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

static fft_value plus(fft_value a, fft_value b) {
    return (fft_value){a.re + b.re, a.im + b.im};
}

static fft_value minus(fft_value a, fft_value b) {
    return (fft_value){a.re - b.re, a.im - b.im};
}

/* 0 if the length has only larger factors. */
static int radix_for(int64_t length) {
    static const int radices[] = {4, 2, 3, 5, LARGEST_RADIX};
    for (size_t i = 0; i < COUNT_OF(radices); i++) {
        if (length % radices[i] == 0)
            return radices[i];
    }
    return 0;
}

static bool is_smooth(int64_t length) {
    while (radix_for(length))
        length /= radix_for(length);
    return length == 1;
}

/* The transform of `radix` values. `roots` are those of that order, `spacing` apart. */
static inline __attribute__((always_inline)) void butterfly(const fft_value *x, const int radix,
                                                            const fft_value *roots, int64_t spacing,
                                                            fft_value *y) {
    if (radix == 2) {
        y[0] = plus(x[0], x[1]), y[1] = minus(x[0], x[1]);
    } else if (radix == 4) {
        fft_value even = plus(x[0], x[2]), odd = plus(x[1], x[3]), near = minus(x[0], x[2]);
        fft_value far = {x[1].im - x[3].im, x[3].re - x[1].re};
        y[0] = plus(even, odd), y[1] = plus(near, far), y[2] = minus(even, odd),
        y[3] = minus(near, far);
    } else {
        for (int k = 0; k < radix; k++) {
            y[k] = x[0];
            for (int j = 1, turn = k; j < radix; j++, turn += turn + k < radix ? k : k - radix)
                y[k] = plus(y[k], k ? times(x[j], roots[turn * spacing]) : x[j]);
        }
    }
}

/* Splits each of `count` interleaved transforms into `radix` shorter ones. */
static inline __attribute__((always_inline)) void
split(const fft *f, int64_t count, const int radix, const fft_value *from, fft_value *to) {
    int64_t part = f->points / radix;
    for (int64_t at = 0; at < part; at += count) {
        for (int64_t i = 0; i < count; i++) {
            fft_value x[LARGEST_RADIX], y[LARGEST_RADIX];
#pragma GCC unroll 4
            for (int j = 0; j < radix; j++)
                x[j] = from[at + i + j * part];
            butterfly(x, radix, f->roots, part, y);
#pragma GCC unroll 4
            for (int k = 0; k < radix; k++)
                to[at * radix + k * count + i] = k && at ? times(y[k], f->roots[k * at]) : y[k];
        }
    }
}

/* Stockham's algorithm, which goes to and fro between the two halves of the room. */
static void transform_points(const fft *f, fft_value *data) {
    fft_value *from = data, *to = data + f->points;
    for (int64_t count = 1; count < f->points;) {
        int radix = radix_for(f->points / count);
        if (radix == 4)
            split(f, count, 4, from, to);
        else if (radix == 2)
            split(f, count, 2, from, to);
        else
            split(f, count, radix, from, to);
        count *= radix;
        fft_value *done = to;
        to = from;
        from = done;
    }
    if (from != data)
        memcpy(data, from, (size_t)f->points * sizeof *data);
}

tarn_status *fft_make(region *r, int64_t length, fft *f) {
    bool direct = length && is_smooth(length);
    *f = (fft){length, direct ? length : 1};
    while (!direct && f->points < 2 * length - 1)
        f->points *= 2;
    f->room = 2 * f->points;
    NEW(r, f->roots, (size_t)f->points);
    for (int64_t k = 0; k < f->points; k++)
        f->roots[k] = clockwise(k, f->points);
    if (direct)
        return NULL;
    NEW(r, f->chirp, (size_t)length);
    NEW(r, f->chirp_spectrum, (size_t)f->room);
    /* The square of k is kept modulo the period, where it neither overflows nor loses precision. */
    for (int64_t k = 0, square = 0; k < length; square = (square + 2 * k + 1) % (2 * length), k++) {
        f->chirp[k] = clockwise(square, 2 * length);
        f->chirp_spectrum[k] = f->chirp_spectrum[k ? f->points - k : 0] =
            times(conjugate(f->chirp[k]), (fft_value){1 / (double)f->points, 0});
    }
    transform_points(f, f->chirp_spectrum);
    return NULL;
}

void fft_forward(const fft *f, fft_value *data) {
    if (!f->chirp) {
        transform_points(f, data);
        return;
    }
    for (int64_t k = 0; k < f->length; k++)
        data[k] = times(data[k], f->chirp[k]);
    memset(data + f->length, 0, (size_t)(f->points - f->length) * sizeof *data);
    transform_points(f, data);
    /* Conjugating before and after makes the second transform an inverse. */
    for (int64_t k = 0; k < f->points; k++)
        data[k] = conjugate(times(data[k], f->chirp_spectrum[k]));
    transform_points(f, data);
    for (int64_t k = 0; k < f->length; k++)
        data[k] = times(conjugate(data[k]), f->chirp[k]);
}

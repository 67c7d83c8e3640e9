/* Everything is done by riffling a list of vectors like a pack of cards. That doubles each
 * element's position, modulo one less than their count, and so some riffles in a row are a
 * transpose. */
#include "backends/cpu/support/transpose.h"

#include <stdbool.h>
#include <string.h>

#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 16")
#define SHUFFLE(T, a, b, ...) ((bytes)__builtin_shufflevector((T)(a), (T)(b), __VA_ARGS__))

typedef uint8_t bytes __attribute__((vector_size(16)));
typedef uint16_t halves __attribute__((vector_size(16)));
typedef uint32_t words __attribute__((vector_size(16)));

INLINE void zip(bytes a, bytes b, const int size, bytes *low, bytes *high) {
    if (size == 1) {
        *low = SHUFFLE(bytes, a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
        *high = SHUFFLE(bytes, a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31);
    } else if (size == 2) {
        *low = SHUFFLE(halves, a, b, 0, 8, 1, 9, 2, 10, 3, 11);
        *high = SHUFFLE(halves, a, b, 4, 12, 5, 13, 6, 14, 7, 15);
    } else {
        *low = SHUFFLE(words, a, b, 0, 4, 1, 5);
        *high = SHUFFLE(words, a, b, 2, 6, 3, 7);
    }
}

INLINE void unzip(bytes a, bytes b, const int size, bytes *even, bytes *odd) {
    if (size == 1) {
        *even = SHUFFLE(bytes, a, b, 0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30);
        *odd = SHUFFLE(bytes, a, b, 1, 3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 23, 25, 27, 29, 31);
    } else if (size == 2) {
        *even = SHUFFLE(halves, a, b, 0, 2, 4, 6, 8, 10, 12, 14);
        *odd = SHUFFLE(halves, a, b, 1, 3, 5, 7, 9, 11, 13, 15);
    } else {
        *even = SHUFFLE(words, a, b, 0, 2, 4, 6);
        *odd = SHUFFLE(words, a, b, 1, 3, 5, 7);
    }
}

/* Multiplies the positions by `factor`, a power of two, or divides them by it. */
INLINE void riffle(bytes *v, const int count, const int size, const int factor, const bool back) {
    UNROLLED for (int done = 1; done < factor; done *= 2) {
        bytes next[16];
        UNROLLED for (int i = 0, half = count / 2; i < half; i++) {
            if (back)
                unzip(v[2 * i], v[2 * i + 1], size, next + i, next + half + i);
            else
                zip(v[i], v[half + i], size, next + 2 * i, next + 2 * i + 1);
        }
        UNROLLED for (int i = 0; i < count; i++) v[i] = next[i];
    }
}

INLINE void transpose_squares(transposition *whole, const int size) {
    const int side = 16 / size;
    whole->rows -= whole->rows % side;
    whole->columns -= whole->columns % side;
    const transposition t = *whole;
    for (int64_t r = 0; r < t.rows; r += side) {
        for (int64_t c = 0; c < t.columns; c += side) {
            bytes v[16];
            UNROLLED for (int i = 0; i < side; i++)
                memcpy(v + i, t.from + (c + i) * t.from_pitch + r * size, 16);
            riffle(v, side, size, side, false);
            UNROLLED for (int i = 0; i < side; i++)
                memcpy(t.to + (r + i) * t.to_pitch + c * size, v + i, 16);
        }
    }
}

/* Between pixels of a few channels, which follow each other, and a plane for each channel. */
INLINE void transpose_pixels(transposition *whole, const int size, const int channels,
                             const bool joins) {
    const int pixels = 32 / size;
    int64_t *length = joins ? &whole->rows : &whole->columns, count = *length -= *length % pixels;
    const transposition t = *whole;
    for (int64_t at = 0; at < count * size; at += 32) {
        bytes v[8];
        UNROLLED for (int i = 0; i < 2 * channels; i++)
            memcpy(v + i,
                   joins ? t.from + i / 2 * t.from_pitch + at + i % 2 * 16
                         : t.from + at * channels + i * 16,
                   16);
        bool is_quicker_forward = joins && channels != 3;
        riffle(v, 2 * channels, size, is_quicker_forward ? channels : pixels,
               joins && !is_quicker_forward);
        UNROLLED for (int i = 0; i < 2 * channels; i++) memcpy(
            joins ? t.to + at * channels + i * 16 : t.to + i / 2 * t.to_pitch + at + i % 2 * 16,
            v + i, 16);
    }
}

/* Whether it took them. */
INLINE bool try_pixels(transposition *t, const int size, const int channels) {
    bool joins = t->columns == channels && t->to_pitch == channels * size;
    bool splits = t->rows == channels && t->from_pitch == channels * size;
    if (channels >= 16 / size || !(joins || splits))
        return false;
    if (joins)
        transpose_pixels(t, size, channels, true);
    else
        transpose_pixels(t, size, channels, false);
    return true;
}

INLINE void transpose_sized(transposition *t, const int size) {
    if (!try_pixels(t, size, 2) && !try_pixels(t, size, 3) && !try_pixels(t, size, 4))
        transpose_squares(t, size);
}

void transpose_most(transposition *t) {
    if (t->size == 1)
        transpose_sized(t, 1);
    else if (t->size == 2)
        transpose_sized(t, 2);
    else
        transpose_sized(t, 4);
}

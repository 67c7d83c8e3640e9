#include "backends/cpu/simd/quant/ranges.h"

#include "backends/cpu/simd/spans.h"

#define EACH_VECTOR UNROLLED for (int v = 0; v < PANEL_VECTORS; v++)

/* Only instruction sets with HAS_PAIRS come here. */
#ifdef __AVX2__
#define X86_BINARY(name, type, a, b) ((type)X86(name)((vraw)(a), (vraw)(b)))
#else
#define X86_BINARY(name, type, a, b) ((void)(b), (type)(a))
#endif

INLINE vbytes load_steps(const char *from, int64_t n) {
    return (vbytes)(n == LANES ? vload(from) : vload_part(from, n));
}

/* Gives the least of `n` steps, and writes the most beyond that. */
INLINE vbytes measure_steps(const byte_rows *rows, int64_t step, int64_t n, char *most) {
    vbytes low = (vbytes){0} + UINT8_MAX, high = {0};
    for (int64_t r = 0; r < rows->height; r++) {
        vbytes x = load_steps(rows->data + r * rows->pitch + 4 * step, n);
        low = X86_BINARY(min_epu8, vbytes, low, x);
        high = X86_BINARY(max_epu8, vbytes, high, x);
    }
    vstore(most + 4 * step, (vfloat)(high - low));
    return low;
}

row_ranges SIMD(measure_rows)(const byte_rows *rows, int64_t steps, char *room) {
    int64_t pitch = round_up(4 * steps + 4, VECTOR_BYTES);
    char *least = room, *most = room + pitch, *copy = room + 2 * pitch;
    vbytes any = {0};
    vfloat squares = {0};
    FOR_VECTORS(steps, {
        vbytes low = measure_steps(rows, i, n, most);
        vstore(least + 4 * i, (vfloat)low);
        any |= low;
        vshort even = even_unsigned(vload_int(most + 4 * i)),
               odd = odd_unsigned(vload_int(most + 4 * i));
        squares += vto_float(multiply_words(even, even) + multiply_words(odd, odd));
    });
    row_ranges ranges = {*rows, vany((vint)any != 0) ? least : NULL, most,
                         sqrtf(vsum(squares) / (float)(4 * steps))};
    if (!ranges.least && steps % 2 == 0)
        return ranges;
    ranges.rows.data = copy;
    ranges.rows.pitch = pitch;
    for (int64_t r = 0; r < rows->height; r++, copy += pitch) {
        const char *from = rows->data + r * rows->pitch;
        FOR_VECTORS(steps, vstore(copy + 4 * i, (vfloat)(load_steps(from + 4 * i, n) -
                                                         (vbytes)vload(least + 4 * i))));
    }
    return ranges;
}

/* The longest group whose bound is expected to overflow only now and then. The positive part of a
 * normal weight has a mean of 0.4 deviations, and itself deviates by 0.6. */
static int64_t choose_group(float typical_product, int64_t steps) {
    static const uint8_t groups[] = {32, 24, 16, 12, 8, 6, 4, 2};
    const float margin = 4.5f;
    for (size_t i = 0; i < COUNT_OF(groups); i++) {
        float terms = 2 * (float)min_i64(groups[i], steps);
        if (typical_product * (0.4f * terms + 0.6f * margin * sqrtf(terms)) <= INT16_MAX)
            return groups[i];
    }
    return 0;
}

INLINE bool any_word(vshort mask) {
#if VECTOR_BYTES == 32
    return _mm256_movemask_epi8((vraw)mask);
#else
    return vany((vint)mask != 0);
#endif
}

/* The largest and least 16-bit sums so far. They saturate. */
typedef struct bounds {
    vshort high[PANEL_VECTORS], low[PANEL_VECTORS];
} bounds;

/* Adds a step, unless that could overflow. */
INLINE bool try_step(bounds *b, vint most, const panel_row *weights) {
    bounds next;
    vshort high = {0}, low = {0};
    EACH_VECTOR {
        vint w = weights->v[v], positive = X86_BINARY(max_epi8, vint, w, (vint){0});
        next.high[v] = X86_BINARY(adds_epi16, vshort, b->high[v], multiply_pairs(most, positive));
        next.low[v] = X86_BINARY(adds_epi16, vshort, b->low[v], multiply_pairs(most, w ^ positive));
        high = v ? X86_BINARY(max_epi16, vshort, high, next.high[v]) : next.high[v];
        low = v ? X86_BINARY(min_epi16, vshort, low, next.low[v]) : next.low[v];
    }
    vshort reached = X86_BINARY(max_epi16, vshort, high, ~low) == INT16_MAX;
    if (__builtin_expect(any_word(reached), 0))
        return false;
    EACH_VECTOR {
        b->high[v] = next.high[v];
        b->low[v] = next.low[v];
    }
    return true;
}

bool SIMD(bound_panel)(const row_ranges *ranges, const panel_row *panel, int64_t steps,
                       int typical_weight, bounded_panel *b) {
    int64_t group = b->group = choose_group(ranges->typical * (float)typical_weight, steps);
    int64_t count = 0, most_risky = steps / (group ? 4 : 7);
    const char *most = ranges->most;
    panel_row *safe = b->safe;
    for (int64_t k = 0; k < steps;) {
        bounds sums = {0};
        for (int64_t end = min_i64(k + max_i64(group, 1), steps); k < end; k++) {
            if (try_step(&sums, vspread(most + 4 * k), panel + k)) {
                EACH_VECTOR safe[k].v[v] = panel[k].v[v];
                continue;
            }
            if (count == most_risky)
                return false;
            b->risky[count++] = (int32_t)k;
            EACH_VECTOR safe[k].v[v] = (vint){0};
        }
    }
    EACH_VECTOR safe[steps].v[v] = (vint){0};
    b->risky_count = count;
    return true;
}

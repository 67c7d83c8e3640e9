/* Multiplies blocks of codes by rows that are first rounded to int8, where the file allows that.
 * Each group of a row has its own scale, and lies within one block of the weights. */
#include "backends/cpu/simd/blocks/blocks.h"
#include "backends/cpu/simd/vector_math.h"
#include "base/parallel.h"

/* With 4-bit codes, the products of the longest group can be summed in 16 bits. */
enum { LONGEST_GROUP = 32, SHORTEST_GROUP = 16, FEW_ROWS = 3 };

enum { PIECE = 64 }; /* of a row, which is rounded at once */

typedef struct group_scale {
    float scale;
    float sum; /* of the group's numbers, as they were rounded */
} group_scale;

typedef struct rounded_row {
    char *bytes; /* in the order in which shifts take the codes from a word */
    group_scale *scales;
} rounded_row;

static int64_t group_size(const block_product *m) {
    return min_i64(m->sizes.format.block_size, LONGEST_GROUP);
}

static int64_t group_count(const block_product *m) {
    return (m->sizes.format.depth + group_size(m) - 1) >> __builtin_ctzll((uint64_t)group_size(m));
}

static int64_t row_pitch(const block_product *m) {
    return (m->sizes.format.depth + PIECE - 1) & -PIECE;
}

static rounded_row row_at(const block_product *m, int64_t row) {
    return (rounded_row){(char *)scratch_at(m->step, m->bytes_at) + row * row_pitch(m),
                         (group_scale *)scratch_at(m->step, m->scales_at) + row * group_count(m)};
}

/* A NaN or an infinity makes the scale one too. */
INLINE group_scale round_group(const float *x, const int size, float *rounded) {
    vint most = {0};
    UNROLLED for (int i = 0; i < size; i += LANES) most =
        vmax_int(most, vload_int(x + i) & INT32_MAX);
    UNROLLED for (int distance = 1; distance < LANES; distance *= 2) most =
        vmax_int(most, vpermute(most, vlane_numbers() ^ distance));
    vfloat scale = (vfloat)most / INT8_MAX, sum = {0};
    vfloat divisor = vmax(vsplat(0x1p-126f), scale);
    UNROLLED for (int i = 0; i < size; i += LANES) {
        vfloat whole = vround(vload(x + i) / divisor);
        vstore(rounded + i, whole);
        sum += whole;
    }
    return (group_scale){divisor[0], divisor[0] * vsum(sum)};
}

/* Where each byte of a row comes from, within its 16. */
static vbytes order_of_shifts(int bits) {
    int shifts = 8 / bits, in_word = 4 * shifts;
    uint8_t from[VECTOR_BYTES];
    for (int i = 0; i < VECTOR_BYTES; i++) {
        int place = i & (in_word - 1);
        from[i] = (uint8_t)(i % 16 - place + place % 4 * shifts + place / 4);
    }
    return (vbytes)vload(from);
}

INLINE vbytes reordered(vbytes bytes, vbytes from) {
#if defined(__AVX2__)
    return (vbytes)X86(shuffle_epi8)((vraw)bytes, (vraw)from);
#elif defined(__aarch64__)
    return vqtbl1q_u8(bytes, from);
#else
    vbytes result = {0};
    for (int i = 0; i < VECTOR_BYTES; i++)
        result[i] = bytes[from[i]];
    return result;
#endif
}

static void round_rows(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const block_product *m = context;
    const byte_rounder rounder =
        byte_rounder_of((byte_range){0, -INT8_MAX, INT8_MAX, sign_flip(TARN_INT8)});
    int64_t depth = m->sizes.format.depth, size = group_size(m);
    vbytes order = order_of_shifts(m->sizes.format.bits);
    for (int64_t row = begin; row < end; row++) {
        rounded_row to = row_at(m, row);
        for (int64_t k = 0; k < depth; k += PIECE) {
            const float *x = (const float *)m->step->call.in[0].data + row * depth + k;
            vfloat rounded[PIECE / LANES];
            if (k + PIECE > depth) {
                memset(rounded, 0, sizeof rounded);
                x = memcpy(rounded, x, (size_t)(depth - k) * sizeof *x);
            }
            for (int64_t i = 0; i < PIECE && k + i < depth; i += size)
                *to.scales++ = size == LONGEST_GROUP
                                   ? round_group(x + i, LONGEST_GROUP, (float *)rounded + i)
                                   : round_group(x + i, SHORTEST_GROUP, (float *)rounded + i);
            for (int i = 0; i < PIECE; i += VECTOR_BYTES) {
                vbytes bytes = round_to_bytes(&rounder, rounded + i / LANES);
                vstore(to.bytes + k + i, (vfloat)reordered(bytes, order));
            }
        }
    }
}

/* NEON's dot product is of signed bytes, so 8-bit codes and their zero points are moved down. */
INLINE int code_offset(const dot_kind kind, const int bits) {
    return SIGNED_QUADS && kind == DOT_QUADS && bits == 8 ? 128 : 0;
}

/* Four codes of each lane's word, as bytes. */
INLINE vint codes_at(vint words, int shift, const dot_kind kind, const int bits) {
    vbytes codes = (vbytes)((vuint)words >> shift * bits) & (uint8_t)((1 << bits) - 1);
    return (vint)(codes ^ (uint8_t)code_offset(kind, bits));
}

/* With DOT_PAIRS, the sums are of 16 bits until `add_group`. */
INLINE vint add_codes(const dot_kind kind, bool first, vint sum, vint codes, vint a) {
    if (kind != DOT_PAIRS)
        return add_dot(kind, first ? (vint){0} : sum, codes, a);
    vushort products = multiply_pairs(codes, a);
    sum = (vint)(first ? products : (vushort)sum + products);
    KEEP_IN_REGISTER(sum);
    return sum;
}

INLINE vfloat add_group(const dot_kind kind, vfloat total, vint sum, const group_scale *a,
                        vfloat scale, vfloat zero) {
    vfloat products = vto_float(kind == DOT_PAIRS ? add_words((vushort)sum) : sum);
    return vfma(vfma(-zero, vsplat(a->sum), products * a->scale), scale, total);
}

/* How many groups share a block, as a power of 2. */
static int block_shift(const block_product *m) {
    return __builtin_ctzll((uint64_t)m->sizes.format.block_size) -
           __builtin_ctzll((uint64_t)group_size(m));
}

INLINE void sum_row(const block_product *m, const interleaved panel, rounded_row a,
                    const dot_kind kind, const int bits, const int size, vfloat *out) {
    const uint32_t *words = panel.words;
    vfloat totals[PANEL_VECTORS] = {0};
    int shift = block_shift(m);
    for (int64_t group = 0, groups = group_count(m); group < groups; group++) {
        vint sums[PANEL_VECTORS] = {0};
        UNROLLED for (int word = 0; word < size * bits / WORD_BITS; word++, words += PANEL_WIDTH) {
            UNROLLED for (size_t line = 0; line < PANEL_WIDTH * sizeof *words;
                          line += MEMORY_ALIGNMENT)
                __builtin_prefetch((const void *)((uintptr_t)words + READ_AHEAD + line));
            UNROLLED for (int j = 0; j < 8 / bits; j++, a.bytes += 4) {
                vint x = vspread(a.bytes);
                EACH_VECTOR sums[v] =
                    add_codes(kind, !word && !j, sums[v],
                              codes_at(vload_int(words + v * LANES), j, kind, bits), x);
            }
        }
        int64_t at = (group >> shift) * PANEL_WIDTH;
        __builtin_prefetch((const void *)((uintptr_t)(panel.scales + at) + READ_AHEAD / 2));
        EACH_VECTOR totals[v] = add_group(
            kind, totals[v], sums[v], a.scales + group, vload(panel.scales + at + v * LANES),
            zeros_at(&panel, at + v * LANES, bits) - (float)code_offset(kind, bits));
    }
    EACH_VECTOR out[v] = totals[v];
}

/* For each group, the zero points and then its codes as bytes. */
static void widen_panel(const block_product *m, const interleaved panel, vint *to) {
    const uint32_t *words = panel.words;
    int bits = m->sizes.format.bits, shift = block_shift(m), offset = code_offset(m->dot, bits);
    int64_t group_words = group_size(m) * bits / WORD_BITS;
    vbytes mask = (vbytes){0} + (uint8_t)((1 << bits) - 1);
    for (int64_t group = 0, groups = group_count(m); group < groups; group++) {
        EACH_VECTOR *to++ =
            (vint)(zeros_at(&panel, (group >> shift) * PANEL_WIDTH + v * LANES, bits) -
                   (float)offset);
        for (int64_t word = 0; word < group_words; word++, words += PANEL_WIDTH) {
            __builtin_prefetch((const void *)((uintptr_t)words + READ_AHEAD));
            for (int down = 0; down < 8; down += bits)
                EACH_VECTOR *to++ =
                    (vint)(((vbytes)((vuint)vload(words + v * LANES) >> down) & mask) ^
                           (uint8_t)offset);
        }
    }
}

/* Those of the shortest group, from byte `k` of the rows. */
INLINE void add_steps(const char *const *rows, int64_t k, const vint *codes, const dot_kind kind,
                      const bool starts, const int height, vint sums[][PANEL_VECTORS]) {
    UNROLLED for (int step = 0; step < SHORTEST_GROUP / 4; step++) {
        vint w[PANEL_VECTORS];
        EACH_VECTOR w[v] = codes[step * PANEL_VECTORS + v];
        UNROLLED for (int r = 0; r < height; r++) {
            vint x = vspread(rows[r] + k + 4 * step);
            EACH_VECTOR sums[r][v] = add_codes(kind, starts && !step, sums[r][v], w[v], x);
        }
    }
}

INLINE void sum_tile(const block_product *m, const float *scales, const vint *codes, int64_t first,
                     const dot_kind kind, const int height, tile_sums totals) {
    const char *rows[TILE_ROWS];
    int64_t groups = group_count(m), size = group_size(m);
    rounded_row a_rows = row_at(m, first);
    int shift = block_shift(m);
    UNROLLED for (int r = 0; r < height; r++) rows[r] = a_rows.bytes + r * row_pitch(m);
    UNROLLED for (int r = 0; r < height; r++) EACH_VECTOR totals[r][v] = (vfloat){0};
    for (int64_t group = 0, k = 0; group < groups; group++) {
        const vfloat *zeros = (const vfloat *)codes;
        vint sums[TILE_ROWS][PANEL_VECTORS] = {0};
        codes += PANEL_VECTORS;
        add_steps(rows, k, codes, kind, true, height, sums);
        if (size == LONGEST_GROUP)
            add_steps(rows, k + SHORTEST_GROUP, codes + 4 * PANEL_VECTORS, kind, false, height,
                      sums);
        k += size;
        codes += size / 4 * PANEL_VECTORS;
        const float *scale = scales + (group >> shift) * PANEL_WIDTH;
        UNROLLED for (int r = 0; r < height; r++) {
            const group_scale a = a_rows.scales[r * groups + group];
            EACH_VECTOR totals[r][v] =
                add_group(kind, totals[r][v], sums[r][v], &a, vload(scale + v * LANES), zeros[v]);
            __asm__("" : : "r"(totals) : "memory"); /* there are no registers for the totals */
        }
    }
}

INLINE void multiply_few(const block_product *m, const interleaved *panel, const product *p,
                         const dot_kind kind) {
    output_stage stage = output_stage_of(p);
    for (int64_t row = 0; row < p->height; row++) {
        vfloat totals[PANEL_VECTORS] = {0};
        if (m->sizes.format.bits == 4)
            sum_row(m, *panel, row_at(m, row), kind, 4, LONGEST_GROUP, totals);
        else if (kind != DOT_PAIRS)
            sum_row(m, *panel, row_at(m, row), kind, 8, LONGEST_GROUP, totals);
        store_totals(p, &stage, row, totals);
    }
}

INLINE void multiply_many(const block_product *m, const interleaved *panel, const product *p,
                          const vint *codes, int64_t first, const dot_kind kind) {
    output_stage stage = output_stage_of(p);
    for (int64_t row = 0, height; row < p->height; row += height) {
        tile_sums totals;
        int64_t left = p->height - row;
        height = left >= TILE_ROWS && kind != DOT_SPLIT ? TILE_ROWS : min_i64(left, 2);
        if (height == TILE_ROWS && kind != DOT_SPLIT)
            sum_tile(m, panel->scales, codes, first + row, kind, TILE_ROWS, totals);
        else if (height == 2)
            sum_tile(m, panel->scales, codes, first + row, kind, 2, totals);
        else
            sum_tile(m, panel->scales, codes, first + row, kind, 1, totals);
        for (int64_t r = 0; r < height; r++)
            store_totals(p, &stage, row + r, totals[r]);
    }
}

static bool stays_in_registers(const block_product *m) {
    return m->sizes.rows <= FEW_ROWS && m->sizes.format.bits >= 4 && group_size(m) == LONGEST_GROUP;
}

static int64_t widened_rows(const block_product *m) {
    return group_count(m) * (group_size(m) / 4 + 1);
}

INLINE void multiply_items(const block_product *m, int64_t begin, int64_t end, int thread,
                           const dot_kind kind) {
    for (int64_t item = begin; item < end; item++) {
        int64_t first = item / m->panels * MANY_ROWS;
        interleaved panel = panel_of(m, item % m->panels);
        product p = aim_at_panel(m, first, item % m->panels);
        if (stays_in_registers(m)) {
            multiply_few(m, &panel, &p, kind);
        } else {
            vint *codes = (vint *)scratch_at(m->step, m->panels_at) +
                          thread * widened_rows(m) * PANEL_VECTORS;
            widen_panel(m, panel, codes);
            multiply_many(m, &panel, &p, codes, first, kind);
        }
        activate_if_last(m, &p, item, begin, end);
    }
}

static void multiply(void *context, int64_t begin, int64_t end, int thread) {
    const block_product *m = context;
    if (QUADS_FEATURE != 0 && m->dot == DOT_QUADS)
        multiply_items(m, begin, end, thread, DOT_QUADS);
    else if (HAS_PAIRS && m->dot == DOT_PAIRS)
        multiply_items(m, begin, end, thread, DOT_PAIRS);
    else
        multiply_items(m, begin, end, thread, DOT_SPLIT);
}

static tarn_status *run(step *s) {
    block_product *m = s->state;
    int64_t rows = m->sizes.rows, depth = m->sizes.format.depth;
    m->step = s;
    parallel_for(rows, 4 * depth, round_rows, m);
    parallel_for(ceil_div(rows, MANY_ROWS) * m->panels,
                 min_i64(rows + 3, MANY_ROWS) * depth * PANEL_WIDTH / 8, multiply, m);
    return NULL;
}

tarn_status *SIMD(prepare_blocks_by_bytes)(step *s) {
    block_product *m = s->state;
    if (m->dot == DOT_PAIRS && m->sizes.format.bits == 8)
        m->dot = DOT_SPLIT;
    s->detail =
        stays_in_registers(m) ? "blocks_by_bytes_in_registers" : "blocks_by_bytes_in_panels";
    s->run = run;
    TRY(scratch_reserve(s, m->sizes.rows, row_pitch(m), 1, &m->bytes_at));
    TRY(scratch_reserve(s, m->sizes.rows, group_count(m), sizeof(group_scale), &m->scales_at));
    return scratch_reserve(s, parallel_threads() * PANEL_VECTORS,
                           stays_in_registers(m) ? 0 : widened_rows(m), sizeof(vint),
                           &m->panels_at);
}

/* The walk down one column, in registers. */
#include "backends/cpu/simd/pool/shuffle.h"
#include "backends/cpu/simd/pool/stencil.h"

enum { MAX_KERNEL = 5, MAX_STRIDE = 4, MAX_PARTS = 6 };

/* A row of POOL_STENCILS with its operation, which are constants wherever they are passed. */
typedef struct stencil {
    pool_op op;
    int height, row_stride; /* down the rows */
    int width, stride;      /* along them */
} stencil;

/* Where one column of outputs meets the left and right borders. */
typedef struct borders {
    vint real[MAX_KERNEL]; /* the lanes in which each tap is on the input */
    vint first_offset;
    vfloat divisor;
    int64_t tap_bytes;
    int32_t tap_offset, row_offset;
} borders;

/* An input row, or the rows of a window so far: reduced along the row, or else as the vectors that
 * its taps are picked from. */
typedef struct partial {
    cell parts[MAX_PARTS];
} partial;

/* With fewer output rows than input rows, reducing down the column first saves shuffles and masks.
 * It would change which of two equal values gives the index. */
INLINE bool goes_down_first(stencil st) {
    return st.row_stride > 1 && st.op != POOL_OP_ARGMAX;
}

INLINE int part_count(stencil st) {
    return goes_down_first(st) ? tap_leader(st.stride, st.width - 1) + st.stride : 1;
}

/* Negative if the tap can leave the input on the left, and positive if on the right. */
INLINE int tap_side(stencil st, int tap) {
    return pool_masks_every_tap(st.width, st.stride) ? 2 * tap - 1 : tap - (st.width - 1) / 2;
}

/* The lanes whose window starts less than `limit` elements after the first lane's. */
INLINE vint lanes_before(stencil st, int64_t limit) {
#define EIGHT(n) n, n + 1, n + 2, n + 3, n + 4, n + 5, n + 6, n + 7
#define SIXTY_FOUR(n)                                                                              \
    EIGHT(n), EIGHT(n + 8), EIGHT(n + 16), EIGHT(n + 24), EIGHT(n + 32), EIGHT(n + 40),            \
        EIGHT(n + 48), EIGHT(n + 56)
    static const int32_t words[] = {SIXTY_FOUR(0)};
    static const int8_t bytes[] = {SIXTY_FOUR(0), SIXTY_FOUR(64)};
    int64_t size = pool_op_bytes(st.op);
    const char *numbers = size == 1 ? (const char *)bytes : (const char *)words;
    vfloat v[MAX_STRIDE];
    UNROLLED for (int i = 0; i < st.stride; i++) v[i] = vload(numbers + i * VECTOR_BYTES);
    vfloat starts = pick_strided(size, v, st.stride, 0);
    int8_t near = (int8_t)clamp_i64(limit, 0, INT8_MAX);
    return size == 1 ? (vint)((vint8)starts < near) : (vint)starts < (int32_t)near;
}

/* `start` is where the first lane's window starts. */
INLINE borders borders_at(stencil st, const sweep *sw, int64_t start) {
    const window_axis *a = &sw->columns;
    const pool_pass *pass = sw->pass;
    borders edges = {.tap_bytes = (st.stride == 1 ? a->dilation : 1) * pool_op_bytes(st.op),
                     .tap_offset = st.height > 1 ? pass->column_tap_offset : pass->tap_offset,
                     .row_offset = pass->tap_offset};
    vint count = {0};
    UNROLLED for (int tap = 0; tap < st.width; tap++) {
        int64_t at = start + tap * a->dilation;
        if (tap_side(st, tap) < 0) {
            edges.real[tap] = ~lanes_before(st, -at);
            edges.first_offset += ~edges.real[tap] & edges.tap_offset;
            count -= pass->count_padding ? ~(vint){0} : edges.real[tap];
        } else if (tap_side(st, tap) > 0) {
            edges.real[tap] = lanes_before(st, a->in - at);
            count -=
                pass->count_padding ? lanes_before(st, a->in + a->pad_end - at) : edges.real[tap];
        } else {
            count += 1;
        }
    }
    edges.divisor = __builtin_convertvector(count, vfloat);
    return edges;
}

INLINE cell merge_all(pool_op op, const cell *cells, int count) {
    cell result = cells[0];
    UNROLLED for (int i = 1; i + 1 < count; i += 2) result =
        merge_two(op, result, cells[i], cells[i + 1]);
    return count % 2 ? result : merge(op, result, cells[count - 1]);
}

INLINE cell reduce_along(stencil st, const borders *edges, const partial *r) {
    cell cells[MAX_KERNEL];
    UNROLLED for (int tap = 0; tap < st.width; tap++) {
        vfloat parts[MAX_STRIDE];
        UNROLLED for (int i = 0; i < st.stride; i++) parts[i] =
            r->parts[tap_leader(st.stride, tap) + i].value;
        vfloat v = pick_strided(pool_op_bytes(st.op), parts, st.stride, tap);
        if (tap_side(st, tap))
            v = is_float_max(st.op) ? vselect(edges->real[tap], v, neutral(st.op))
                                    : select_bits(edges->real[tap], v, neutral(st.op));
        cells[tap] = (cell){v, tap ? (vint){0} + tap * edges->tap_offset : edges->first_offset};
    }
    return merge_all(st.op, cells, st.width);
}

INLINE void read_row(stencil st, const borders *edges, uintptr_t x, bool real, partial *r) {
    if (!real) {
        UNROLLED for (int i = 0; i < part_count(st); i++) r->parts[i] = (cell){neutral(st.op)};
        return;
    }
    UNROLLED for (int tap = 0; tap < st.width; tap++) {
        const char *from = (const char *)x + tap_leader(st.stride, tap) * edges->tap_bytes;
        UNROLLED for (int i = 0; i < st.stride; i++) r->parts[tap_leader(st.stride, tap) + i] =
            (cell){vload(from + i * VECTOR_BYTES)};
    }
    if (!goes_down_first(st))
        r->parts[0] = reduce_along(st, edges, r);
}

/* Gives a row to each open window that holds it. In the first of them, it is tap `tap`. */
INLINE void take_row(stencil st, const borders *edges, const partial *r, int tap, bool restart,
                     partial *open) {
    UNROLLED for (int w = 0; w * st.row_stride <= tap; w++) {
        int own_tap = tap - w * st.row_stride;
        UNROLLED for (int i = 0; i < part_count(st); i++) {
            cell part = {r->parts[i].value, r->parts[i].offset + own_tap * edges->row_offset};
            open[w].parts[i] = !own_tap || restart ? part : merge(st.op, open[w].parts[i], part);
        }
    }
}

INLINE void fetch_ahead(uintptr_t *ahead, int bytes) {
    fetch_lines(*ahead, bytes);
    *ahead += (uintptr_t)bytes;
}

/* Walks a column of each plane, over the output rows from `first` on that share a phase of the
 * dilation. Addresses are integers, as those of padding lie outside the input. */
INLINE void walk_down(stencil st, sweep *sw, int64_t output, int64_t first) {
    int kept = st.height - st.row_stride, middle = (st.height - 1) / 2;
    int64_t start = output * st.stride - sw->columns.pad_begin;
    const borders edges = borders_at(st, sw, start);
    int64_t step = kept && st.row_stride == 1 ? sw->rows.dilation : 1;
    uintptr_t pitch = (uintptr_t)(sw->src_pitch * step),
              y_pitch = (uintptr_t)(sw->dst_pitch * step);
    uintptr_t src_ahead = sw->src_ahead, dst_ahead = sw->dst_ahead;
    const float *row_divisors = sw->row_divisors;
    uintptr_t to_offsets = (uintptr_t)sw->dst_offsets - (uintptr_t)sw->dst;
    uintptr_t x_end = (uintptr_t)sw->src + (uintptr_t)(start * pool_op_bytes(st.op));
    uintptr_t y_end = (uintptr_t)sw->dst + (uintptr_t)(output * pool_op_bytes(st.op));
    for (int64_t planes = sw->planes; planes; planes--) {
        uintptr_t top = x_end, x = top + (uintptr_t)((first - sw->rows.pad_begin) * sw->src_pitch);
        uintptr_t y = y_end + (uintptr_t)(first * sw->dst_pitch);
        x_end += (uintptr_t)(sw->rows.in * sw->src_pitch);
        y_end += (uintptr_t)(sw->rows.out * sw->dst_pitch);
        int64_t at = first;
        partial open[MAX_KERNEL], r;
        /* Padding must not give the index. A kernel with offsets starts at most a row into it. */
        bool skips_first = st.op == POOL_OP_ARGMAX && st.height > 2 && x < top;
        UNROLLED for (int tap = 0; tap < kept; tap++, x += pitch) {
            read_row(st, &edges, x, x >= top && x < x_end, &r);
            take_row(st, &edges, &r, tap, tap == 1 && skips_first, open);
        }
        do {
            UNROLLED for (int tap = kept; tap < st.height; tap++, x += pitch) {
                bool real = tap < middle ? x >= top : tap == middle || x < x_end;
                read_row(st, &edges, x, __builtin_expect(real, 1), &r);
                take_row(st, &edges, &r, tap, tap == 1 && skips_first, open);
            }
            skips_first = false;
            cell result = goes_down_first(st) ? reduce_along(st, &edges, open) : open->parts[0];
            if (st.op == POOL_OP_MEAN)
                result.value /= st.height > 1 ? edges.divisor * row_divisors[at] : edges.divisor;
            vstore((void *)y, in_order(result.value, st.stride));
            if (st.op == POOL_OP_ARGMAX)
                vstore((void *)(y + to_offsets), in_order((vfloat)result.offset, st.stride));
            UNROLLED for (int w = 0; w * st.row_stride < kept; w++) {
                UNROLLED for (int i = 0; i < part_count(st); i++) open[w].parts[i] =
                    open[w + 1].parts[i];
            }
            fetch_ahead(&src_ahead, st.row_stride * st.stride * VECTOR_BYTES);
            fetch_ahead(&dst_ahead, VECTOR_BYTES);
            at += step;
        } while ((y += y_pitch) < y_end);
    }
    sw->src_ahead = src_ahead;
    sw->dst_ahead = dst_ahead;
}

/* Each stencil and operation is a function of its own, which leaves its loop enough registers. */
typedef void walker(sweep *sw, int64_t output, int64_t first);

#define NAME(op, height, row_stride, width, stride) walk_##op##_##height##row_stride##width##stride
#define DEFINE(op, height, row_stride, width, stride)                                              \
    static void NAME(op, height, row_stride, width, stride)(sweep * sw, int64_t output,            \
                                                            int64_t first) {                       \
        if (is_compiled(op) && pool_has_stencil(op, width, stride))                                \
            walk_down((stencil){op, height, row_stride, width, stride}, sw, output, first);        \
    }
#define ENTRY(op, ...) [op] = NAME(op, __VA_ARGS__),
#define DEFINE_EACH(...) POOL_OPS(DEFINE, __VA_ARGS__)
#define ENTRIES(...) {POOL_OPS(ENTRY, __VA_ARGS__)},
POOL_STENCILS(DEFINE_EACH)
static walker *const walkers[][POOL_OP_COUNT] = {POOL_STENCILS(ENTRIES)};

void SIMD(pool_walk_columns)(sweep *sw) {
    walker *walk_column = walkers[sw->pass->stencil][sw->op];
    int64_t lanes = VECTOR_BYTES / pool_op_bytes(sw->op),
            last = max_i64(sw->columns.out - lanes, 0);
    int64_t phases = min_i64(sw->rows.dilation, sw->rows.out);
    for (int64_t output = sw->begin; output < sw->end; output += lanes) {
        for (int64_t phase = 0; phase < phases; phase++)
            walk_column(sw, min_i64(output, last), phase);
    }
}

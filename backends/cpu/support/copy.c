/* A copy is cut into two-dimensional blocks that fit the first-level cache. */
#include "backends/cpu/support/copy.h"

#include "backends/cpu/support/transpose.h"
#include "base/parallel.h"

#include <stdlib.h>

enum {
    BLOCK_ELEMENTS = 4096,
    TRANSPOSE_SIDE = 32,
    FEW_ELEMENTS = 32,
    /* Shorter runs are cheaper to copy element by element than through a call. */
    LONG_RUN_BYTES = 32,
};

/* Steps are in bytes. */
typedef struct side {
    int64_t length;
    int64_t to_step;
    int64_t from_step;
} side;

typedef struct block {
    char *to;
    const char *from;
    side rows;
    side columns;
} block;

static block block_part(block b, int64_t row, int64_t rows, int64_t column, int64_t columns) {
    b.to += row * b.rows.to_step + column * b.columns.to_step;
    b.from += row * b.rows.from_step + column * b.columns.from_step;
    b.rows.length = rows;
    b.columns.length = columns;
    return b;
}

static inline __attribute__((always_inline)) void copy_each(const block *b, size_t size) {
    bool narrow = b->columns.length < 8 && b->columns.length < b->rows.length;
    side outer = narrow ? b->columns : b->rows, inner = narrow ? b->rows : b->columns;
    for (int64_t i = 0; i < outer.length; i++) {
        char *to = b->to + i * outer.to_step;
        const char *from = b->from + i * outer.from_step;
#pragma GCC unroll 4
        for (int64_t j = 0; j < inner.length; j++)
            memcpy(to + j * inner.to_step, from + j * inner.from_step, size);
    }
}

static void copy_elements(block b, int64_t size) {
    switch (size) {
    case 1:
        copy_each(&b, 1);
        break;
    case 2:
        copy_each(&b, 2);
        break;
    case 4:
        copy_each(&b, 4);
        break;
    case 8:
        copy_each(&b, 8);
        break;
    default:
        copy_each(&b, LARGEST_ELEMENT);
    }
}

void gather_elements(void *to, const void *from, size_t element_size, int64_t step, int64_t count) {
    int64_t size = (int64_t)element_size;
    copy_elements((block){to, from, {1}, {count, size, step * size}}, size);
}

static void transpose_block(block b, int64_t size) {
    transposition t = {
        b.to, b.from, b.rows.length, b.columns.length, b.rows.to_step, b.columns.from_step, size};
    transpose_most(&t);
    if (t.columns < b.columns.length && t.rows)
        copy_elements(block_part(b, 0, t.rows, t.columns, b.columns.length - t.columns), size);
    if (t.rows < b.rows.length)
        copy_elements(block_part(b, t.rows, b.rows.length - t.rows, 0, b.columns.length), size);
}

static void copy_block(block b, int64_t size) {
    bool dense_target = b.columns.to_step == size;
    bool long_runs = dense_target && b.columns.length * size >= LONG_RUN_BYTES;
    if (long_runs && b.columns.from_step == size) {
        for (int64_t r = 0; r < b.rows.length; r++)
            memcpy(b.to + r * b.rows.to_step, b.from + r * b.rows.from_step,
                   (size_t)(b.columns.length * size));
    } else if (long_runs && b.columns.from_step == 0) {
        for (int64_t r = 0; r < b.rows.length; r++)
            fill_elements(b.to + r * b.rows.to_step, b.from + r * b.rows.from_step, (size_t)size,
                          b.columns.length);
    } else if (dense_target && size <= 4 && b.rows.from_step == size) {
        transpose_block(b, size);
    } else {
        copy_elements(b, size);
    }
}

/* The operands of the walk over blocks. */
enum { TARGET, SOURCE, FIRST_ROW, FIRST_COLUMN };

typedef struct block_job {
    walk blocks;
    block plane; /* the two axes that are cut up, whole */
    int64_t block_rows;
    int64_t block_columns;
    int64_t size;
} block_job;

static void copy_blocks(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const block_job *job = context;
    const walk *w = &job->blocks;
    for (cursor c = cursor_start(w, begin, end); c.length; cursor_next(w, &c)) {
        block plane = job->plane;
        plane.to += c.offset[TARGET] * job->size;
        plane.from += c.offset[SOURCE] * job->size;
        for (int64_t i = 0; i < c.length; i++) {
            int64_t row = c.offset[FIRST_ROW] + i * walk_step(w, FIRST_ROW);
            int64_t column = c.offset[FIRST_COLUMN] + i * walk_step(w, FIRST_COLUMN);
            int64_t rows = min_i64(job->block_rows, plane.rows.length - row);
            int64_t columns = min_i64(job->block_columns, plane.columns.length - column);
            copy_block(block_part(plane, row, rows, column, columns), job->size);
        }
    }
}

static void exchange_axes(walk *w, int a, int b) {
    const walk before = *w;
    w->dims[a] = before.dims[b];
    w->dims[b] = before.dims[a];
    for (int k = 0; k < WALK_OPERANDS; k++) {
        w->strides[k][a] = before.strides[k][b];
        w->strides[k][b] = before.strides[k][a];
    }
}

/* Turns `axis` into one over blocks of `length`, and returns it as it was. */
static side cut_axis(block_job *job, int axis, int64_t length, int position_operand) {
    walk *w = &job->blocks;
    side whole = {w->dims[axis], w->strides[TARGET][axis] * job->size,
                  w->strides[SOURCE][axis] * job->size};
    w->dims[axis] = ceil_div(whole.length, length);
    w->strides[TARGET][axis] = w->strides[SOURCE][axis] = 0;
    w->strides[position_operand][axis] = length;
    return whole;
}

/* The axis along which the source is densest, if it is not the target's; else -1. */
static int transposed_axis(const walk *w) {
    int found = -1;
    int64_t least = llabs(walk_step(w, SOURCE));
    for (int a = 0; a < w->rank - 1; a++) {
        int64_t stride = llabs(w->strides[SOURCE][a]);
        if (stride && stride < least) {
            found = a;
            least = stride;
        }
    }
    return found;
}

/* A short run that is contiguous on both sides becomes one element, if it has an element's size. */
static void merge_run(block_job *job) {
    walk *w = &job->blocks;
    int last = w->rank - 1;
    int64_t run = w->dims[last];
    if (!last || walk_step(w, TARGET) != 1 || walk_step(w, SOURCE) != 1 ||
        run * job->size > LARGEST_ELEMENT || run & (run - 1))
        return;
    for (int a = 0; a < last; a++) {
        if (w->strides[TARGET][a] % run || w->strides[SOURCE][a] % run)
            return;
    }
    for (int a = 0; a < last; a++) {
        w->strides[TARGET][a] /= run;
        w->strides[SOURCE][a] /= run;
    }
    w->rank--;
    job->size *= run;
}

/* The last axis but one, unless that leaves a block only a few elements. */
static int row_axis(const walk *w) {
    int last = w->rank - 1, axis = last - 1;
    for (int a = axis - 1; a >= 0 && w->dims[axis] * w->dims[last] < FEW_ELEMENTS; a--)
        axis = w->dims[a] > w->dims[axis] ? a : axis;
    return axis;
}

void copy_strided(const walk *w, size_t element_size, void *to, const void *from) {
    if (!walk_count(w))
        return;
    block_job job = {*w, {to, from, .rows = {1}}, 1, .size = (int64_t)element_size};
    walk *blocks = &job.blocks;
    memset(blocks->strides[FIRST_ROW], 0, sizeof blocks->strides[0]);
    memset(blocks->strides[FIRST_COLUMN], 0, sizeof blocks->strides[0]);
    walk_simplify(blocks);
    merge_run(&job);

    int last = blocks->rank - 1, across = transposed_axis(blocks);
    if (across >= 0 && blocks->dims[across] * blocks->dims[last] < FEW_ELEMENTS)
        across = -1;
    int64_t side = job.size < 4 ? 2 * TRANSPOSE_SIDE : TRANSPOSE_SIDE;
    int64_t area = across < 0 ? BLOCK_ELEMENTS : side * side;
    int64_t least_rows = across < 0 ? 1 : min_i64(blocks->dims[across], side);
    int axis = across < 0 && last ? row_axis(blocks) : across;
    job.block_columns = min_i64(blocks->dims[last], round_up(area / least_rows, TRANSPOSE_SIDE));
    job.plane.columns = cut_axis(&job, last, job.block_columns, FIRST_COLUMN);
    if (last > 0) {
        job.block_rows = min_i64(blocks->dims[axis], round_up(area / job.block_columns,
                                                              across < 0 ? 4 : TRANSPOSE_SIDE));
        job.plane.rows = cut_axis(&job, axis, job.block_rows, FIRST_ROW);
    }
    /* A transpose is quicker if it reads in order than if it writes in order. */
    if (across >= 0 && blocks->dims[across] > 1)
        exchange_axes(blocks, across, last);
    parallel_for(walk_count(blocks), job.block_rows * job.block_columns, copy_blocks, &job);
}

void copy_tensor(const tensor *to, const tensor *from) {
    walk w = walk_broadcast(to, from, 1);
    copy_strided(&w, tarn_dtype_size(to->type), to->data, from->data);
}

void fill_tensor(const tensor *to, const void *value) {
    walk w = {.rank = 1, .dims = {tensor_count(to)}, .strides = {{1}}};
    copy_strided(&w, tarn_dtype_size(to->type), to->data, value);
}

void fill_elements(void *to, const void *value, size_t element_size, int64_t count) {
    char *at = to;
    size_t left = (size_t)count * element_size;
    if (left >= 4 * LARGEST_ELEMENT) {
        uint64_t word = 0;
        copy_bytes(&word, value, element_size < 8 ? element_size : 8);
        for (size_t filled = element_size; filled < 8; filled *= 2)
            word |= word << 8 * filled;
        if (element_size <= sizeof word && word == (word & 0xFF) * 0x0101010101010101) {
            memset(to, (int)(word & 0xFF), left);
            return;
        }
        uint64_t __attribute__((vector_size(LARGEST_ELEMENT))) pattern = {word, word};
        if (element_size == sizeof pattern)
            memcpy(&pattern, value, sizeof pattern);
#pragma GCC unroll 4
        for (; left >= sizeof pattern; left -= sizeof pattern, at += sizeof pattern)
            memcpy(at, &pattern, sizeof pattern);
    }
    for (; left; left -= element_size, at += element_size)
        copy_bytes(at, value, element_size);
}

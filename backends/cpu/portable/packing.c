/* Pack and Unpack. */
#include "graph/ops/quant/packing.h"

#include "backends/backend.h"
#include "base/parallel.h"

#include <string.h>

/* One line of words along the axis. They are little-endian, so it is taken a byte at a time. */
typedef struct bit_stream {
    uint8_t *first_word;
    int64_t word_bytes;
    int64_t word_stride; /* in bytes */
} bit_stream;

static uint8_t *byte_of(const bit_stream *s, int64_t bit) {
    return s->first_word + bit / 8 / s->word_bytes * s->word_stride + bit / 8 % s->word_bytes;
}

/* The stream starts as zeros. */
static void put_bits(const bit_stream *s, int64_t at, int count, uint64_t bits) {
    for (int done = 0; done < count; done += (int)(8 - (at + done) % 8))
        *byte_of(s, at + done) |= (uint8_t)(bits >> done << (at + done) % 8);
}

static uint64_t get_bits(const bit_stream *s, int64_t at, int count) {
    uint64_t bits = 0;
    for (int done = 0; done < count; done += (int)(8 - (at + done) % 8))
        bits |= (uint64_t)(*byte_of(s, at + done) >> (at + done) % 8) << done;
    return bits & (((uint64_t)1 << count) - 1);
}

/* These convert `count` codes that lie `stride` apart, and say whether the input was in range. */
typedef bool group_function(const packing_params *p, uint8_t *codes, int64_t stride, int64_t count,
                            const bit_stream *s, int64_t at);

static bool pack_group(const packing_params *p, uint8_t *codes, int64_t stride, int64_t count,
                       const bit_stream *s, int64_t at) {
    int64_t number = 0;
    for (int64_t i = count - 1; i >= 0; i--) {
        if (codes[i * stride] >= p->radix)
            return false;
        number = number * p->radix + codes[i * stride];
    }
    put_bits(s, at, p->group_bits, (uint64_t)number);
    return true;
}

static bool unpack_group(const packing_params *p, uint8_t *codes, int64_t stride, int64_t count,
                         const bit_stream *s, int64_t at) {
    int64_t number = (int64_t)get_bits(s, at, p->group_bits), rest = number;
    for (int64_t i = 0; i < count; i++, rest /= p->radix)
        codes[i * stride] = (uint8_t)(rest % p->radix);
    return number < p->group_values;
}

typedef struct packing_job {
    const packing_params *params;
    const tensor *codes, *words;
    group_function *convert;
    atomic_bool out_of_range;
} packing_job;

static void convert_lines(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    packing_job *job = context;
    const packing_params *p = job->params;
    const shape *s = &job->codes->shape;
    int axis = (int)p->along.axis;
    int64_t length = s->dims[axis], inner = shape_span(s, axis + 1, s->rank);
    int64_t words = job->words->shape.dims[axis], size = (int64_t)tarn_dtype_size(job->words->type);
    for (int64_t line = begin; line < end; line++) {
        int64_t outer = line / inner * inner, column = line % inner;
        uint8_t *codes = (uint8_t *)tensor_at(job->codes, outer * length + column);
        bit_stream stream = {(uint8_t *)tensor_at(job->words, outer * words + column), size,
                             inner * size};
        for (int64_t i = 0, at = 0; i < length; i += p->group_size, at += p->group_bits) {
            if (!job->convert(p, codes + i * inner, inner, min_i64(p->group_size, length - i),
                              &stream, at))
                atomic_store(&job->out_of_range, true);
        }
    }
}

static bool convert_all(packing_job *job) {
    int64_t length = job->codes->shape.dims[job->params->along.axis];
    parallel_for(tensor_count(job->codes) / length, 16 * length, convert_lines, job);
    return !atomic_load(&job->out_of_range);
}

static tarn_status *run_pack(step *s) {
    packing_job job = {s->call.params, s->call.in, s->call.out, pack_group};
    memset(job.words->data, 0, tensor_bytes(job.words));
    if (!convert_all(&job))
        return fail(TARN_INVALID_ARGUMENT, "a code is out of range: each must be below %" PRId64,
                    job.params->radix);
    return NULL;
}

static tarn_status *run_unpack(step *s) {
    packing_job job = {s->call.params, s->call.out, s->call.in, unpack_group};
    if (!convert_all(&job))
        return fail(TARN_INVALID_ARGUMENT,
                    "a packed group is out of range: each must be below %" PRId64,
                    job.params->group_values);
    return NULL;
}

const kernel portable_packing_kernels[] = {
    {"Pack", .run = run_pack},
    {"Unpack", .run = run_unpack},
    {0},
};

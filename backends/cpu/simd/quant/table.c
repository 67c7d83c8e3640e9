/* Looks each byte up in a table. */
#include "backends/backend.h"
#include "backends/cpu/simd/bytes.h"
#include "base/parallel.h"
#include "graph/ops/quant/on_bytes.h"

/* These do whole vectors, and say how far they got. */
#if defined(__AVX2__)
/* A shuffle looks in 16 entries, and gives 0 for a negative index. Taking 16 off the index each
 * time, an element meets every row of its half of the table up to its own. So each row is stored as
 * its difference from the one before. */
static int64_t look_up_vectors(const uint8_t *table, const uint8_t *x, uint8_t *y, int64_t count) {
    enum { ROW = 16, HALF = 8 };
    uint8_t rows[2 * HALF][VECTOR_BYTES];
    for (int row = 0; row < 2 * HALF; row++) {
#pragma omp simd
        for (int i = 0; i < ROW; i++)
            rows[row][i] = table[row * ROW + i] ^ (row % HALF ? table[(row - 1) * ROW + i] : 0);
        for (int i = ROW; i < VECTOR_BYTES; i += ROW)
            memcpy(rows[row] + i, rows[row], ROW);
    }
    int64_t done = 0;
    for (; done + VECTOR_BYTES <= count; done += VECTOR_BYTES) {
        vbytes bytes = (vbytes)vload(x + done), index[] = {bytes, bytes ^ 0x80}, found[2] = {0};
        UNROLLED for (int row = 0; row < HALF; row++)
            UNROLLED for (int half = 0; half < 2; half++) {
            found[half] ^=
                (vbytes)X86(shuffle_epi8)((vraw)vload(rows[half * HALF + row]), (vraw)index[half]);
            index[half] = (vbytes)X86(subs_epi8)((vraw)index[half], (vraw)((vbytes){0} + ROW));
        }
        vstore(y + done, (vfloat)(found[0] ^ found[1]));
    }
    return done;
}
#elif defined(__aarch64__)
static int64_t look_up_vectors(const uint8_t *table, const uint8_t *x, uint8_t *y, int64_t count) {
    uint8x16x4_t quarters[4];
    memcpy(quarters, table, sizeof quarters);
    int64_t done = 0;
    for (; done + VECTOR_BYTES <= count; done += VECTOR_BYTES) {
        vbytes found = {0};
        UNROLLED for (int q = 0; q < 4; q++) found |=
            vqtbl4q_u8(quarters[q], vld1q_u8(x + done) - (uint8_t)(64 * q));
        vst1q_u8(y + done, found);
    }
    return done;
}
#else
#define look_up_vectors(table, x, y, count) 0
#endif

static void look_up(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const call *c = context;
    const uint8_t *table = ((const byte_table_params *)c->params)->table, *x = c->in[0].data;
    uint8_t *y = c->out[0].data;
    for (begin += look_up_vectors(table, x + begin, y + begin, end - begin); begin < end; begin++)
        y[begin] = table[x[begin]];
}

static tarn_status *run_table(step *s) {
    parallel_for(tensor_count(s->call.out), 1, look_up, &s->call);
    return NULL;
}

static tarn_status *prepare_table(prepare_context *context, step *s) {
    (void)context;
    s->call.out[0].layout = s->call.in[0].layout;
    s->in_place_inputs = INPUT(0);
    s->detail = "bytes:table";
    s->run = run_table;
    return NULL;
}

const kernel SIMD(byte_table_kernels)[] = {{"byte_table", prepare_table, KERNEL_PICKS_LAYOUTS},
                                           {0}};

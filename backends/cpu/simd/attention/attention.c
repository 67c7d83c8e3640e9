/* Shares attention out among the threads, and picks the method for each piece. */
#include "backends/cpu/simd/attention/attention.h"

#include "backends/backend.h"
#include "backends/cpu/simd/spans.h"
#include "backends/cpu/simd/vector_math.h"
#include "backends/cpu/support/attention_cache.h"
#include "base/parallel.h"

/* With fewer queries than this, most lanes of a block would be idle. */
enum { FEWEST_IN_BLOCK = LANES > 4 ? 6 : 4 };

static bool uses_blocks(const attention_params *p) {
    return p->queries >= FEWEST_IN_BLOCK;
}

static bool packs(const attention_params *p) {
    return uses_blocks(p) || p->stacks[ATTENTION_KEY].columns.stride > 1 ||
           p->stacks[ATTENTION_VALUE].columns.stride > 1;
}

/* A tile may read a few rows past the last. */
static int64_t packed_floats(const attention_params *p, attention_operand operand) {
    int64_t pitch = tiled_length(p->stacks[operand].columns.length);
    return packs(p) ? round_up((p->total + TILE_ROWS) * pitch, MEMORY_ALIGNMENT) : 0;
}

static int64_t thread_floats(const attention_params *p) {
    int64_t room =
        max_i64(SIMD(attention_row_room)(p), uses_blocks(p) ? SIMD(attention_block_room)(p) : 0);
    return packed_floats(p, ATTENTION_KEY) + packed_floats(p, ATTENTION_VALUE) +
           round_up(room, MEMORY_ALIGNMENT);
}

static void pack(const attending *a, attention_operand operand, key_range keys, packed_rows *to) {
    const attention_params *p = a->call->params;
    int64_t size = p->stacks[operand].columns.length;
    to->pitch = tiled_length(size);
    for (int64_t key = keys.begin, end; key < keys.end;) {
        strip from = attention_row(a->call, operand, a->problem, key);
        int64_t pitch = attention_pitch(p, operand, key);
        const float *x = (const float *)from.data + from.offset;
        for (end = attention_stretch_end(p, key, keys.end); key < end; key++) {
            float *row = to->data + key * to->pitch;
            if (from.stride == 1)
                FOR_VECTORS(size, vstore_lanes(row + i, vload_lanes(x + i, n), n));
            for (int64_t i = from.stride == 1 ? size : 0; i < to->pitch; i++)
                row[i] = i < size ? x[i * from.stride] : 0;
            x += key + 1 < end ? pitch : 0;
        }
    }
    memset(to->data + keys.end * to->pitch, 0, (size_t)(TILE_ROWS * to->pitch) * sizeof(float));
    to->largest = vlargest(to->data + keys.begin * to->pitch, (keys.end - keys.begin) * to->pitch);
}

/* Neighbouring problems with the same keys and values, within one sample. */
static int64_t group_size(const attention_params *p) {
    int64_t keys = stack_repeats(&p->stacks[ATTENTION_KEY]);
    int64_t values = stack_repeats(&p->stacks[ATTENTION_VALUE]);
    return keys == values && p->q.count % keys == 0 && (!p->past || keys == p->q.count / p->k.count)
               ? keys
               : 1;
}

static void pack_problem(attending *a) {
    const attention_params *p = a->call->params;
    key_range keys = {attention_visible(a->call, a->problem, 0).begin,
                      attention_visible(a->call, a->problem, p->queries - 1).end};
    pack(a, ATTENTION_KEY, keys, &a->keys);
    pack(a, ATTENTION_VALUE, keys, &a->values);
}

/* An item is one block of queries of one problem. */
static void attend_range(void *context, int64_t begin, int64_t end, int thread) {
    const step *s = context;
    const attention_params *p = s->call.params;
    int64_t blocks = ceil_div(p->queries, BLOCK_QUERIES), group = group_size(p);
    attending a = {&s->call, .room = (float *)s->scratch + thread * thread_floats(p)};
    if (packs(p)) {
        a.keys.data = a.room;
        a.values.data = a.keys.data + packed_floats(p, ATTENTION_KEY);
        a.room = a.values.data + packed_floats(p, ATTENTION_VALUE);
    }
    for (int64_t item = begin, heads; item < end; item += heads) {
        int64_t first = item % blocks * BLOCK_QUERIES;
        int64_t count = min_i64(BLOCK_QUERIES, p->queries - first);
        a.problem = item / blocks;
        if (packs(p) && (item == begin || item % (blocks * group) == 0))
            pack_problem(&a);
        heads =
            uses_blocks(p) ? 1 : min_i64(GROUP_HEADS, min_i64(end - item, group - item % group));
        if (uses_blocks(p) && SIMD(attend_block)(&a, first, count))
            continue;
        for (int64_t query = first; query < first + count; query++)
            SIMD(attend_rows)(&a, query, heads);
    }
}

static tarn_status *run_attention(step *s) {
    const attention_params *p = s->call.params;
    TRY(attention_update_cache(&s->call));
    int64_t blocks = ceil_div(p->queries, BLOCK_QUERIES);
    int64_t width = p->stacks[ATTENTION_KEY].columns.length + p->result.columns.length;
    parallel_for_groups(p->problems * blocks, blocks * group_size(p),
                        p->total * width * ceil_div(min_i64(p->queries, BLOCK_QUERIES), 4),
                        attend_range, s);
    return NULL;
}

static tarn_status *prepare_attention(prepare_context *context, step *s) {
    (void)context;
    const call *c = &s->call;
    const attention_params *p = c->params;
    for (int i = 0; i < p->mask_count; i++) {
        if (!dtype_in(c->in[p->masks[i].input].type, TYPE(BOOL) | TYPE(FLOAT32)))
            return declined();
    }
    for (int i = 0; i <= ATTENTION_VALUE; i++) {
        const stack_axis *columns = &p->stacks[i].columns;
        if (c->in[i].type != TARN_FLOAT32 || !columns->length ||
            (columns->length > 1 && !columns->stride))
            return declined();
    }
    if (p->softmax_type == TARN_FLOAT64 ||
        tensor_present(call_output(c, ATTENTION_SCORES_OUTPUT)) || p->total == 0 ||
        tensor_count(&c->out[0]) == 0)
        return declined();
    s->scratch_bytes = (size_t)(parallel_threads() * thread_floats(p)) * sizeof(float);
    s->run = run_attention;
    return NULL;
}

const kernel SIMD(attention_kernels)[] = {
    {"Attention", prepare_attention},
    {0},
};

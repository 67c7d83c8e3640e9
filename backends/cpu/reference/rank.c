/* TopK, ArgMax and ArgMin. For TopK, NaN is the largest number; for the other two it always wins,
 * as in NumPy. */
#include "backends/backend.h"
#include "backends/cpu/support/copy.h"
#include "backends/cpu/support/sort_keys.h"
#include "base/parallel.h"
#include "graph/ops/math/order.h"

typedef struct candidate {
    uint64_t key;
    int64_t index;
} candidate;

/* The `number`th run of elements along `axis`. */
static strip line_of(const tensor *t, int axis, int64_t number) {
    int64_t inner = shape_span(&t->shape, axis + 1, t->shape.rank);
    return tensor_strip(t, number / inner * t->shape.dims[axis] * inner + number % inner, inner);
}

/* Loads the keys of a line's next block, and returns how many. */
static int64_t load_block(strip line, int64_t start, int64_t length, uint64_t *keys) {
    int64_t count = min_i64(NUMBER_BLOCK, length - start);
    line.offset += start * line.stride;
    load_sort_keys(line, keys, count);
    return count;
}

static bool ranks_below(candidate a, candidate b) {
    return a.key != b.key ? a.key < b.key : a.index > b.index;
}

/* Puts `item` in place of the entry at `at`, in a heap whose root ranks lowest. */
static void sift_down(candidate *heap, int64_t size, int64_t at, candidate item) {
    for (int64_t child; (child = 2 * at + 1) < size; at = child) {
        child += child + 1 < size && ranks_below(heap[child + 1], heap[child]);
        if (!ranks_below(heap[child], item))
            break;
        heap[at] = heap[child];
    }
    heap[at] = item;
}

/* Fills `best` with the `k` highest of a line, the highest first. Keys are XORed with `flip`. */
static void select_best(strip line, int64_t length, uint64_t flip, candidate *best, int64_t k) {
    uint64_t keys[NUMBER_BLOCK];
    for (int64_t start = 0; start < length; start += NUMBER_BLOCK) {
        int64_t count = load_block(line, start, length, keys);
        for (int64_t i = 0; i < count; i++) {
            candidate item = {keys[i] ^ flip, start + i};
            /* The heap grows from its leaves, so it is whole once the root is in. */
            if (item.index < k)
                sift_down(best, k, k - 1 - item.index, item);
            else if (item.key > best[0].key)
                sift_down(best, k, 0, item);
        }
    }
    for (int64_t size = k - 1; size > 0; size--) {
        candidate lowest = best[0];
        sift_down(best, size, 0, best[size]);
        best[size] = lowest;
    }
}

static void top_k_lines(void *context, int64_t begin, int64_t end, int thread) {
    const step *s = context;
    const tensor *in = &s->call.in[0], *values = &s->call.out[0], *indices = &s->call.out[1];
    int axis = call_axis(&s->call);
    int64_t k = values->shape.dims[axis], size = (int64_t)tarn_dtype_size(in->type);
    uint64_t flip = ((const rank_params *)s->call.params)->smallest ? UINT64_MAX : 0;
    candidate *best = (candidate *)s->scratch + thread * k;
    for (int64_t number = begin; number < end; number++) {
        strip from = line_of(in, axis, number), to = line_of(values, axis, number);
        select_best(from, in->shape.dims[axis], flip, best, k);
        for (int64_t i = 0; i < k; i++) {
            int64_t target = to.offset + i * to.stride;
            int64_t source = from.offset + best[i].index * from.stride;
            copy_bytes((char *)to.data + target * size, (char *)from.data + source * size,
                       (size_t)size);
            if (tensor_present(indices))
                ((int64_t *)indices->data)[target] = best[i].index;
        }
    }
}

static void for_each_line(step *s, parallel_body *body) {
    int64_t length = s->call.in[0].shape.dims[call_axis(&s->call)];
    parallel_for(tensor_count(&s->call.in[0]) / length, 4 * length, body, s);
}

static tarn_status *run_top_k(step *s) {
    for_each_line(s, top_k_lines);
    return NULL;
}

static tarn_status *prepare_top_k(prepare_context *context, step *s) {
    (void)context;
    const tensor *values = &s->call.out[0];
    int64_t k = values->shape.dims[call_axis(&s->call)];
    /* No more threads take part than there are lines. */
    s->scratch_bytes =
        (size_t)min_i64(k * parallel_threads(), tensor_count(values)) * sizeof(candidate);
    s->run = run_top_k;
    return NULL;
}

static void arg_extreme_lines(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const call *c = &((const step *)context)->call;
    const rank_params *p = c->params;
    int64_t length = c->in[0].shape.dims[call_axis(c)];
    uint64_t flip = p->smallest ? UINT64_MAX : 0, keys[NUMBER_BLOCK];
    /* Flipping takes NaN's key to 0; one less wraps it round to the top again. */
    uint64_t shift = p->smallest && dtype_is_float(c->in[0].type);
    for (int64_t number = begin; number < end; number++) {
        strip line = line_of(&c->in[0], call_axis(c), number);
        candidate best = {0};
        for (int64_t start = 0; start < length; start += NUMBER_BLOCK) {
            int64_t count = load_block(line, start, length, keys);
            for (int64_t i = 0; i < count; i++) {
                uint64_t key = (keys[i] ^ flip) - shift;
                if (key > best.key || (key == best.key && p->last_of_equals))
                    best = (candidate){key, start + i};
            }
        }
        ((int64_t *)c->out[0].data)[number] = best.index;
    }
}

static tarn_status *run_arg_extreme(step *s) {
    for_each_line(s, arg_extreme_lines);
    return NULL;
}

const kernel reference_rank_kernels[] = {
    {"TopK", prepare_top_k},
    {"arg_extreme", .run = run_arg_extreme},
    {0},
};

#include "backends/cpu/support/attention_cache.h"

#include "base/parallel.h"

#include <string.h>

/* An item is one head's keys, or its values. */
static void write_present(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const call *c = context;
    const attention_params *p = c->params;
    for (int64_t item = begin; item < end; item++) {
        attention_operand operand = item % 2 ? ATTENTION_VALUE : ATTENTION_KEY;
        const tensor *out = &c->out[operand];
        int64_t head = item / 2, size = p->stacks[operand].columns.length;
        size_t element = tarn_dtype_size(out->type);
        int64_t first = p->past && out->data == c->in[ATTENTION_MASK + operand].data ? p->past : 0;
        for (int64_t at = first, rows; tensor_present(out) && size && at < p->total; at += rows) {
            bool dense = attention_pitch(p, operand, at) == size;
            rows = dense ? attention_stretch_end(p, at, p->total) - at : 1;
            strip from = attention_row(c, operand, head * (p->q.count / p->k.count), at);
            memcpy(tensor_at(out, (head * out->shape.dims[2] + at) * size),
                   (const char *)from.data + (size_t)from.offset * element,
                   (size_t)(rows * size) * element);
        }
    }
}

tarn_status *attention_update_cache(const call *c) {
    const attention_params *p = c->params;
    bool counted = tensor_present(call_input(c, ATTENTION_KEY_COUNTS));
    for (int64_t batch = 0; counted && batch < p->q.batch; batch++) {
        int64_t keys = tensor_integer(&c->in[ATTENTION_KEY_COUNTS], batch);
        if (keys < 0 || keys > p->total)
            return fail(TARN_INVALID_ARGUMENT,
                        "nonpad_kv_seqlen holds %" PRId64 "; expected 0 to %" PRId64, keys,
                        p->total);
    }
    if (p->total && (tensor_present(call_output(c, ATTENTION_KEY)) ||
                     tensor_present(call_output(c, ATTENTION_VALUE))))
        parallel_for(2 * p->k.batch * p->k.count, p->total * p->k.size, write_present, (void *)c);
    return NULL;
}

#include "backends/cpu/support/attention_cache.h"

#include <string.h>

static void write_present(const call *c, attention_operand operand) {
    const attention_params *p = c->params;
    const tensor *out = &c->out[operand];
    if (!tensor_present(out) || tensor_count(out) == 0)
        return;
    int64_t size = out->shape.dims[3], count = p->k.count;
    size_t element = tarn_dtype_size(out->type);
    for (int64_t head = 0; head < p->k.batch * count; head++) {
        for (int64_t at = 0, rows; at < p->total; at += rows) {
            rows = at < p->past ? p->past : p->k.packed ? 1 : p->k.length;
            strip from =
                attention_row(c, operand, head / count, head % count * (p->q.count / count), at);
            memcpy(tensor_at(out, (head * p->total + at) * size),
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
    write_present(c, ATTENTION_KEY);
    write_present(c, ATTENTION_VALUE);
    return NULL;
}

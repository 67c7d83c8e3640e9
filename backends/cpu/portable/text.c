/* StringConcat and StringSplit. */
#include "graph/ops/text/text.h"

#include "backends/cpu/support/value_parts.h"
#include "base/walk.h"

#include <string.h>

static tarn_status *join_strings(region *r, tarn_string a, tarn_string b, tarn_string *joined) {
    if (!a.size || !b.size) {
        *joined = a.size ? a : b;
        return NULL;
    }
    char *text;
    NEW(r, text, a.size + b.size);
    memcpy(text, a.data, a.size);
    memcpy(text + a.size, b.data, b.size);
    *joined = (tarn_string){text, a.size + b.size};
    return NULL;
}

static tarn_status *run_string_concat(step *s) {
    const tarn_string *a = s->call.in[0].data, *b = s->call.in[1].data;
    tarn_string *out = s->call.out[0].data;
    walk w = walk_broadcast(s->call.out, s->call.in, 2);
    for (cursor c = cursor_start(&w, 0, walk_count(&w)); c.length; cursor_next(&w, &c)) {
        for (int64_t i = 0; i < c.length; i++)
            TRY(join_strings(s->text, a[c.offset[1] + i * walk_step(&w, 1)],
                             b[c.offset[2] + i * walk_step(&w, 2)], &out[c.offset[0] + i]));
    }
    return NULL;
}

static bool is_space(char c) {
    return c == ' ' || (c >= '\t' && c <= '\r');
}

static tarn_string drop_bytes(tarn_string text, size_t count) {
    return (tarn_string){text.data + count, text.size - count};
}

static tarn_string trim(tarn_string text) {
    while (text.size && is_space(text.data[0]))
        text = drop_bytes(text, 1);
    while (text.size && is_space(text.data[text.size - 1]))
        text.size--;
    return text;
}

/* The bytes before the first delimiter; all of them if there is none. */
static size_t first_piece_size(tarn_string text, tarn_string delimiter) {
    if (delimiter.size && text.size) {
        const char *found = memmem(text.data, text.size, delimiter.data, delimiter.size);
        return found ? (size_t)(found - text.data) : text.size;
    }
    size_t size = 0;
    while (size < text.size && !is_space(text.data[size]))
        size++;
    return size;
}

/* Returns the number of pieces, and stores them unless `pieces` is NULL. */
static int64_t split_string(const string_split_params *p, tarn_string text, tarn_string *pieces) {
    for (int64_t count = 0;; count++) {
        if (!p->delimiter.size) {
            text = trim(text);
            if (!text.size)
                return count;
        }
        size_t size = count == p->most_splits ? text.size : first_piece_size(text, p->delimiter);
        if (pieces)
            pieces[count] = (tarn_string){text.data, size};
        if (size == text.size)
            return count + 1;
        text = drop_bytes(text, size + p->delimiter.size);
    }
}

static tarn_status *evaluate_string_split(evaluation *e) {
    tensor in;
    TRY(tensor_input(e, 0, "the input", TYPE(STRING), &in));
    TRY(check_rank(in.shape.rank + 1));
    TRY(value_new_tensor(TARN_INT64, &in.shape, &e->out[1]));
    const tarn_string *texts = in.data;
    int64_t *counts = e->out[1]->tensor.data, total = tensor_count(&in), width = 0;
    for (int64_t i = 0; i < total; i++) {
        counts[i] = split_string(e->node->params, texts[i], NULL);
        width = max_i64(width, counts[i]);
    }
    shape padded = in.shape;
    padded.dims[padded.rank++] = width;
    TRY(value_new_tensor(TARN_STRING, &padded, &e->out[0]));
    for (int64_t i = 0; i < total; i++)
        split_string(e->node->params, texts[i], (tarn_string *)e->out[0]->tensor.data + i * width);
    return value_own_text(e->out[0]);
}

const kernel portable_text_kernels[] = {
    {"StringConcat", .run = run_string_concat},
    {"StringSplit", .evaluate = evaluate_string_split},
    {0},
};

/* TfIdfVectorizer: the pool's n-grams are sorted once, and those of the input are looked up. */
#include "backends/backend.h"
#include "backends/cpu/support/sort_keys.h"
#include "graph/ops/text/text.h"

#include <stdlib.h>
#include <string.h>

typedef struct ngram {
    const tensor *tokens;
    int64_t start;
    int64_t stride;
    int64_t length;
    int64_t column;
} ngram;

static int compare_tokens(const tensor *a, int64_t i, const tensor *b, int64_t j) {
    if (a->type == TARN_STRING)
        return compare_strings((const tarn_string *)a->data + i, (const tarn_string *)b->data + j);
    int64_t x = tensor_integer(a, i), y = tensor_integer(b, j);
    return (x > y) - (x < y);
}

static int compare_ngrams(const void *first, const void *second) {
    const ngram *a = first, *b = second;
    int order = (a->length > b->length) - (a->length < b->length);
    for (int64_t i = 0; i < a->length && !order; i++)
        order = compare_tokens(a->tokens, a->start + i * a->stride, b->tokens,
                               b->start + i * b->stride);
    return order;
}

/* Counts the n-grams among input tokens [begin, end). */
static void count_ngrams(const step *s, int64_t begin, int64_t end, float *counts) {
    const ngram_params *p = s->call.params;
    size_t known = (size_t)tensor_count(&p->columns);
    int64_t longest = min_i64(p->longest, tensor_count(&p->starts));
    for (ngram n = {s->call.in, .length = p->shortest}; n.length <= longest; n.length++) {
        int64_t most_skipped = n.length == 1 ? 0 : min_i64(p->most_skipped, end - begin);
        for (n.stride = 1; n.stride <= most_skipped + 1; n.stride++) {
            for (n.start = begin; n.start + (n.length - 1) * n.stride < end; n.start++) {
                const ngram *found = bsearch(&n, s->state, known, sizeof n, compare_ngrams);
                if (found)
                    counts[found->column]++;
            }
        }
    }
}

static tarn_status *run_ngrams(step *s) {
    const ngram_params *p = s->call.params;
    const tensor *in = &s->call.in[0], *out = &s->call.out[0];
    int64_t length = in->shape.dims[in->shape.rank - 1];
    memset(out->data, 0, tensor_bytes(out));
    for (int64_t row = 0; row < tensor_count(out) / p->width; row++) {
        float *counts = (float *)out->data + row * p->width;
        count_ngrams(s, row * length, (row + 1) * length, counts);
        /* ONNX's prose numbers the weights by n-gram. Its reference code, and the converters that
         * write this operator, number them by column. */
        for (int64_t i = 0; i < p->width && p->mode != NGRAM_TF; i++) {
            if (counts[i] > 0 && p->mode == NGRAM_IDF)
                counts[i] = 1;
            if (counts[i] > 0 && tensor_present(&p->weights))
                counts[i] *= (float)tensor_real(&p->weights, i);
        }
    }
    return NULL;
}

static tarn_status *prepare_ngrams(prepare_context *context, step *s) {
    const ngram_params *p = s->call.params;
    ngram *table;
    NEW(context->memory, table, (size_t)tensor_count(&p->columns));
    int64_t count = 0;
    for (int64_t length = 1; length <= tensor_count(&p->starts); length++) {
        int64_t end = ngrams_end(p, length);
        for (int64_t at = tensor_integer(&p->starts, length - 1); at < end; at += length, count++)
            table[count] = (ngram){&p->pool, at, 1, length, tensor_integer(&p->columns, count)};
    }
    qsort(table, (size_t)count, sizeof *table, compare_ngrams);
    for (int64_t i = 1; i < count; i++)
        REQUIRE(compare_ngrams(&table[i - 1], &table[i]), "the pool holds an n-gram twice");
    s->state = table;
    s->run = run_ngrams;
    return NULL;
}

const kernel portable_ngram_kernels[] = {
    {"TfIdfVectorizer", prepare_ngrams},
    {0},
};

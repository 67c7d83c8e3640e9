/* TfIdfVectorizer. The pool's n-grams form a tree, with a token on each edge. */
#include "backends/backend.h"
#include "base/parallel.h"
#include "graph/ops/ml/ml.h"
#include "graph/ops/text/text.h"

#include <string.h>

/* The tokens on the way to it start some n-gram. */
typedef struct prefix {
    map longer;     /* by the next token */
    int64_t column; /* or -1, if they are not one themselves */
    int64_t token;  /* holds an integer key */
} prefix;

/* NULL if no n-gram goes on with the input's token at `at`. */
static inline const prefix *extend(const prefix *known, const tensor *in, int64_t at) {
    int64_t storage;
    if (in->type == TARN_INT64)
        return map_get(&known->longer, (const int64_t *)in->data + at, sizeof storage);
    tarn_string key = label_key(in, at, &storage);
    return map_get(&known->longer, key.data, key.size);
}

/* Counts the n-grams among input tokens [begin, end). */
static void count_ngrams(const step *s, int64_t begin, int64_t end, float *counts) {
    const ngram_params *p = s->call.params;
    int64_t most_skipped = min_i64(p->most_skipped, end - begin);
    for (int64_t start = begin; start < end; start++) {
        const prefix *first = extend(s->state, s->call.in, start);
        if (!first)
            continue;
        if (first->column >= 0 && p->shortest <= 1)
            counts[first->column]++;
        for (int64_t stride = 1; stride <= most_skipped + 1 && first->longer.count; stride++) {
            const prefix *found = first;
            for (int64_t length = 2, at = start + stride;
                 length <= p->longest && at < end && (found = extend(found, s->call.in, at));
                 length++, at += stride) {
                if (found->column >= 0 && length >= p->shortest)
                    counts[found->column]++;
            }
        }
    }
}

static void vectorize_rows(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const step *s = context;
    const ngram_params *p = s->call.params;
    const tensor *in = &s->call.in[0], *out = &s->call.out[0];
    int64_t length = in->shape.dims[in->shape.rank - 1];
    for (int64_t row = begin; row < end; row++) {
        float *counts =
            memset((float *)out->data + row * p->width, 0, (size_t)p->width * sizeof(float));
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
}

static tarn_status *run_ngrams(step *s) {
    int64_t width = ((const ngram_params *)s->call.params)->width,
            rows = tensor_count(s->call.out) / width;
    parallel_for(rows, width + 64 * tensor_count(s->call.in) / rows, vectorize_rows, s);
    return NULL;
}

static tarn_status *add_ngram(region *r, prefix *known, const tensor *pool, int64_t at,
                              int64_t length, int64_t column) {
    for (int64_t i = at, storage; i < at + length; i++) {
        tarn_string key = label_key(pool, i, &storage);
        prefix *next = map_get(&known->longer, key.data, key.size);
        if (!next) {
            NEW(r, next, 1);
            next->column = -1;
            key = label_key(pool, i, &next->token);
            TRY(map_put(r, &known->longer, key.data, key.size, next));
        }
        known = next;
    }
    REQUIRE(known->column < 0, "the pool holds an n-gram twice");
    known->column = column;
    return NULL;
}

static tarn_status *prepare_ngrams(prepare_context *context, step *s) {
    const ngram_params *p = s->call.params;
    prefix *root;
    NEW(context->memory, root, 1);
    for (int64_t length = 1, count = 0; length <= tensor_count(&p->starts); length++) {
        int64_t end = ngrams_end(p, length);
        for (int64_t at = tensor_integer(&p->starts, length - 1); at < end; at += length, count++)
            TRY(add_ngram(context->memory, root, &p->pool, at, length,
                          tensor_integer(&p->columns, count)));
    }
    s->state = root;
    s->run = run_ngrams;
    return NULL;
}

const kernel portable_ngram_kernels[] = {
    {"TfIdfVectorizer", prepare_ngrams},
    {0},
};

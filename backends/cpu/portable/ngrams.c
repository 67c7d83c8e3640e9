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

/* Counts the n-grams among input tokens [begin, end). */
static void count_ngrams(const step *s, int64_t begin, int64_t end, float *counts) {
    const ngram_params *p = s->call.params;
    int64_t most_skipped = p->longest == 1 ? 0 : min_i64(p->most_skipped, end - begin), storage;
    for (int64_t stride = 1; stride <= most_skipped + 1; stride++) {
        for (int64_t start = begin; start < end; start++) {
            const prefix *found = s->state;
            for (int64_t length = 1, at = start;
                 length <= p->longest && at < end && found->longer.count; length++, at += stride) {
                tarn_string key = label_key(s->call.in, at, &storage);
                if (!(found = map_get(&found->longer, key.data, key.size)))
                    break;
                if (found->column >= 0 && length >= p->shortest && (length > 1 || stride == 1))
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

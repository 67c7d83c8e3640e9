/* Operators on strings. */
#ifndef TARN_GRAPH_OPS_TEXT_TEXT_H
#define TARN_GRAPH_OPS_TEXT_TEXT_H

#include "graph/op.h"

/* RegexFullMatch. */
typedef struct regex_params {
    tarn_string pattern;
} regex_params;

typedef struct string_split_params {
    tarn_string delimiter; /* empty for runs of white space */
    int64_t most_splits;   /* negative for no limit */
} string_split_params;

typedef enum case_change { CASE_KEPT, CASE_LOWER, CASE_UPPER } case_change;

/* StringNormalizer. */
typedef struct stopword_params {
    case_change change;
    bool case_sensitive;
    tensor stopwords; /* may be left out */
} stopword_params;

typedef enum ngram_mode { NGRAM_TF, NGRAM_IDF, NGRAM_TFIDF } ngram_mode;

/* TfIdfVectorizer. */
typedef struct ngram_params {
    ngram_mode mode;
    int64_t shortest;
    int64_t longest;
    int64_t most_skipped;
    int64_t width;  /* of the output */
    tensor pool;    /* the tokens of all n-grams, the shortest first */
    tensor starts;  /* in the pool, of the n-grams of each length */
    tensor columns; /* of each n-gram in the output */
    tensor weights; /* of each column; may be left out */
} ngram_params;

/* Where the n-grams of `length` tokens end in the pool. */
static inline int64_t ngrams_end(const ngram_params *p, int64_t length) {
    return length < tensor_count(&p->starts) ? tensor_integer(&p->starts, length)
                                             : tensor_count(&p->pool);
}

#endif

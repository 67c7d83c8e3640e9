#include "graph/ops/text/text.h"

#include "graph/parser.h"

#include <string.h>

/* Unlike attr_string, this keeps NUL bytes. */
static tarn_status *read_text(parser *p, const char *name, tarn_string *text) {
    tensor t = attr_tensor(p, name, TYPE(STRING));
    TRY(expect_scalar(&t, name));
    *text = tensor_present(&t) ? *(const tarn_string *)t.data : (tarn_string){0};
    return NULL;
}

static tarn_status *infer_string_concat(call *c) {
    TRY(expect_same_type(&c->in[1], "the second input", &c->in[0]));
    return shape_broadcast(&c->in[0].shape, &c->in[1].shape, &c->out[0].shape);
}

static tarn_status *parse_regex(parser *p, void *params) {
    return read_text(p, "pattern", &((regex_params *)params)->pattern);
}

static tarn_status *infer_regex(call *c) {
    c->out[0].type = TARN_BOOL;
    return NULL;
}

static tarn_status *parse_string_split(parser *p, void *params) {
    string_split_params *split = params;
    split->most_splits = attr_int(p, "maxsplit", -1);
    return read_text(p, "delimiter", &split->delimiter);
}

static tarn_status *parse_stopwords(parser *p, void *params) {
    *(stopword_params *)params = (stopword_params){
        (case_change)attr_choice(p, "case_change_action", "NONE|LOWER|UPPER"),
        attr_flag(p, "is_case_sensitive", false), attr_tensor(p, "stopwords", TYPE(STRING))};
    /* Turkish and Azerbaijani pair the letters i and I differently from Unicode's default. */
    const char *locale = attr_string(p, "locale", "");
    if (strcspn(locale, "_-.") == 2 && (!strncmp(locale, "tr", 2) || !strncmp(locale, "az", 2)))
        return fail(TARN_UNSUPPORTED, "the case rules of locale \"%s\" are not supported", locale);
    return NULL;
}

static tarn_status *check_ngram_pool(ngram_params *p) {
    int64_t ngrams = 0, columns = tensor_count(&p->columns);
    for (int64_t length = 1; length <= tensor_count(&p->starts); length++) {
        int64_t start = tensor_integer(&p->starts, length - 1), end = ngrams_end(p, length);
        REQUIRE(start >= 0 && start <= end && end <= tensor_count(&p->pool) &&
                    (end - start) % length == 0,
                "ngram_counts does not divide the pool into whole n-grams");
        ngrams += (end - start) / length;
    }
    REQUIRE(ngrams == columns, "ngram_indexes has %" PRId64 " values for %" PRId64 " n-grams",
            columns, ngrams);
    for (int64_t i = 0; i < columns; i++) {
        int64_t column = tensor_integer(&p->columns, i);
        REQUIRE(column >= 0 && column < MAX_ELEMENTS, "ngram_indexes holds %" PRId64, column);
        p->width = max_i64(p->width, column + 1);
    }
    REQUIRE(!tensor_present(&p->weights) || tensor_count(&p->weights) >= p->width,
            "weights has %" PRId64 " values; the output has %" PRId64 " columns",
            tensor_count(&p->weights), p->width);
    return NULL;
}

static tarn_status *parse_ngrams(parser *p, void *params) {
    static const char *const required[] = {"mode",           "min_gram_length", "max_gram_length",
                                           "max_skip_count", "ngram_counts",    "ngram_indexes"};
    for (size_t i = 0; i < COUNT_OF(required); i++)
        attr_require(p, required[i]);
    tensor words = attr_tensor(p, "pool_strings", TYPE(STRING));
    tensor numbers = attr_tensor(p, "pool_int64s", TYPE(INT64));
    ngram_params *n = params;
    *n = (ngram_params){(ngram_mode)attr_choice(p, "mode", "TF|IDF|TFIDF"),
                        attr_int(p, "min_gram_length", 1),
                        attr_int(p, "max_gram_length", 1),
                        attr_int(p, "max_skip_count", 0),
                        .pool = tensor_present(&words) ? words : numbers,
                        .starts = attr_tensor(p, "ngram_counts", TYPE(INT64)),
                        .columns = attr_tensor(p, "ngram_indexes", TYPE(INT64)),
                        .weights = attr_tensor(p, "weights", TYPE(FLOAT32))};
    REQUIRE(tensor_present(&words) != tensor_present(&numbers),
            "it needs exactly one of pool_strings and pool_int64s");
    REQUIRE(tensor_present(&n->starts) && tensor_present(&n->columns),
            "it needs ngram_counts and ngram_indexes");
    REQUIRE(n->shortest >= 1 && n->shortest <= n->longest,
            "min_gram_length must be from 1 to max_gram_length");
    REQUIRE(n->most_skipped >= 0, "max_skip_count is negative");
    return check_ngram_pool(n);
}

static tarn_status *infer_ngrams(call *c) {
    const ngram_params *p = c->params;
    TRY(expect_type(&c->in[0], "the input",
                    p->pool.type == TARN_STRING ? TYPE(STRING) : TYPES_INDEX));
    TRY(expect_rank(&c->in[0], "the input", 1, 2));
    c->out[0].type = TARN_FLOAT32;
    c->out[0].shape.dims[c->in[0].shape.rank - 1] = p->width;
    return NULL;
}

const op_def text_ops[] = {
    {"StringConcat", 20, 2, 2, TYPE(STRING), infer_string_concat},
    {"RegexFullMatch", 20, 1, 1, TYPE(STRING), infer_regex, PARAMS(parse_regex, regex_params)},
    {"StringSplit", 20, 1, 1, TYPE(STRING), PARAMS(parse_string_split, string_split_params),
     .max_outputs = 2, .flags = OP_DYNAMIC},
    {"StringNormalizer", 10, 1, 1, TYPE(STRING), PARAMS(parse_stopwords, stopword_params),
     .flags = OP_DYNAMIC},
    {"TfIdfVectorizer", 9, 1, 1, TYPE(STRING) | TYPES_INDEX, infer_ngrams,
     PARAMS(parse_ngrams, ngram_params)},
    {0},
};

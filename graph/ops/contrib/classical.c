#include "graph/ops/contrib/classical.h"

#include "graph/parser.h"

#include <string.h>

static tarn_status *parse_distance(parser *p, void *params) {
    ((distance_params *)params)->takes_root = attr_choice(p, "metric", "sqeuclidean|euclidean");
    return NULL;
}

static tarn_status *infer_distance(call *c) {
    const tensor *a = &c->in[0], *b = &c->in[1];
    TRY(expect_rank(a, "the first input", 2, 2));
    TRY(expect_rank(b, "the second input", 2, 2));
    TRY(expect_same_type(b, "the second input", a));
    REQUIRE(a->shape.dims[1] == b->shape.dims[1],
            "the inputs' rows have %" PRId64 " and %" PRId64 " elements", a->shape.dims[1],
            b->shape.dims[1]);
    c->out[0].shape.dims[1] = b->shape.dims[0];
    return NULL;
}

/* ONNX Runtime lacks it. skl2onnx defines it as SciPy's solve, which here ignores `lower`. */
static tarn_status *parse_solve(parser *p, void *params) {
    attr_present(p, "lower");
    ((solve_params *)params)->transposed = attr_flag(p, "transposed", false);
    return NULL;
}

static tarn_status *infer_solve(call *c) {
    const tensor *a = &c->in[0], *b = &c->in[1];
    TRY(expect_rank(b, "the second input", 1, 2));
    TRY(expect_same_type(b, "the second input", a));
    c->out[0].shape = b->shape;
    return expect_shape(a, "the matrix", &(shape){2, {b->shape.dims[0], b->shape.dims[0]}});
}

static tarn_status *parse_hash(parser *p, void *params) {
    *(hash_params *)params =
        (hash_params){(uint32_t)attr_int(p, "seed", 0), attr_flag(p, "positive", true)};
    return NULL;
}

static tarn_status *infer_hash(call *c) {
    c->out[0].type = ((const hash_params *)c->params)->is_unsigned ? TARN_UINT32 : TARN_INT32;
    return NULL;
}

/* What is made from a pattern allocates as the pattern did. */
static void *allocate(size_t size, void *user) {
    (void)user;
    return memory_alloc(size);
}

static void release(void *memory, void *user) {
    (void)user;
    memory_free(memory);
}

static void free_pattern(void *code) {
    pcre2_code_free(code);
}

static tarn_status *compile(region *r, tarn_string pattern, pcre2_code **code) {
    pcre2_general_context *allocator = pcre2_general_context_create(allocate, release, NULL);
    pcre2_compile_context *compiler = allocator ? pcre2_compile_context_create(allocator) : NULL;
    int error = PCRE2_ERROR_HEAP_FAILED;
    size_t position;
    if (compiler)
        *code = pcre2_compile((PCRE2_SPTR)(pattern.size ? pattern.data : ""), pattern.size,
                              PCRE2_UTF | PCRE2_DOLLAR_ENDONLY | PCRE2_NEVER_BACKSLASH_C, &error,
                              &position, compiler);
    pcre2_compile_context_free(compiler);
    pcre2_general_context_free(allocator);
    if (*code)
        return region_defer(r, free_pattern, *code);
    if (error == PCRE2_ERROR_HEAP_FAILED)
        return out_of_memory();
    PCRE2_UCHAR message[160];
    pcre2_get_error_message(error, message, sizeof message);
    return fail(TARN_INVALID_MODEL, "a pattern is not valid: %s", (const char *)message);
}

static tarn_status *parse_patterns(parser *p, tokenizer_params *t) {
    static const tarn_string any_character = {"(?s).", 5};
    tensor separators = attr_tensor(p, "separators", TYPE(STRING));
    tensor token = attr_tensor(p, "tokenexp", TYPE(STRING));
    t->separates = tensor_present(&separators);
    const tensor *given = t->separates ? &separators : &token;
    REQUIRE(tensor_present(given) && tensor_count(given), "it needs separators or tokenexp");
    const tarn_string *patterns = given->data;
    t->pattern_count = tensor_count(given);
    REQUIRE(t->separates || (t->pattern_count == 1 && patterns->size),
            "tokenexp must be one pattern, and not empty");
    if (t->separates ? t->pattern_count == 1 && !patterns->size
                     : patterns->size == 1 && *patterns->data == '.') {
        REQUIRE(t->fewest_characters == 1, "mincharnum must be 1 where a token is a character");
        patterns = &any_character;
        t->separates = false;
    }
    NEW(parser_region(p), t->patterns, (size_t)t->pattern_count);
    for (int64_t i = 0; i < t->pattern_count; i++)
        TRY(compile(parser_region(p), patterns[i], &t->patterns[i]));
    return NULL;
}

static tarn_status *parse_tokenizer(parser *p, void *params) {
    tokenizer_params *t = params;
    attr_require(p, "mark");
    attr_require(p, "mincharnum");
    attr_require(p, "pad_value");
    t->marks_ends = attr_int(p, "mark", 0);
    t->fewest_characters = attr_int(p, "mincharnum", 1);
    REQUIRE(t->fewest_characters > 0, "mincharnum must be positive");
    const char *padding = attr_string(p, "pad_value", "");
    t->padding = (tarn_string){padding, strlen(padding)};
    return parse_patterns(p, t);
}

#define CONTRIB .domain = "com.microsoft"
#define TYPES_WIDE (TYPE(FLOAT32) | TYPE(FLOAT64))
#define TYPES_HASHED (TYPES_WIDE | TYPES_INDEX | TYPE(UINT32) | TYPE(UINT64) | TYPE(STRING))

const op_def classical_contrib_ops[] = {
    {"CDist", 1, 2, 2, TYPES_WIDE, infer_distance, PARAMS(parse_distance, distance_params),
     CONTRIB},
    {"MurmurHash3", 1, 1, 1, TYPES_HASHED, infer_hash, PARAMS(parse_hash, hash_params), CONTRIB},
    {"Solve", 1, 2, 2, TYPES_WIDE, infer_solve, PARAMS(parse_solve, solve_params), CONTRIB},
    {"Tokenizer", 1, 1, 1, TYPE(STRING), PARAMS(parse_tokenizer, tokenizer_params),
     .flags = OP_DYNAMIC, CONTRIB},
    {0},
};

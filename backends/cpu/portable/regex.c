/* RegexFullMatch, on PCRE2, which reads RE2's syntax. Unlike RE2 it backtracks, so the work and
 * memory that one string may take are limited. */
#include "backends/backend.h"
#include "graph/ops/text/text.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

enum { MATCH_STEP_LIMIT = 10000000, MATCH_HEAP_LIMIT_KIB = 64 * 1024 };

typedef struct regex {
    pcre2_general_context *allocator;
    pcre2_compile_context *compiler;
    pcre2_match_context *limits;
    pcre2_match_data *match;
    pcre2_code *code;
} regex;

static void *allocate(size_t size, void *user) {
    (void)user;
    return memory_alloc(size);
}

static void release(void *memory, void *user) {
    (void)user;
    memory_free(memory);
}

static void free_regex(void *object) {
    regex *r = object;
    pcre2_match_data_free(r->match);
    pcre2_code_free(r->code);
    pcre2_match_context_free(r->limits);
    pcre2_compile_context_free(r->compiler);
    pcre2_general_context_free(r->allocator);
}

static tarn_status *regex_error(tarn_code code, const char *what, int error) {
    if (error == PCRE2_ERROR_NOMEMORY || error == PCRE2_ERROR_HEAP_FAILED)
        return out_of_memory();
    PCRE2_UCHAR message[160];
    pcre2_get_error_message(error, message, sizeof message);
    return fail(code, "%s: %s", what, (const char *)message);
}

static PCRE2_SPTR bytes_of(tarn_string text) {
    return (PCRE2_SPTR)(text.size ? text.data : "");
}

static tarn_status *run_regex(step *s) {
    const regex *r = s->state;
    const tarn_string *in = s->call.in[0].data;
    bool *out = s->call.out[0].data;
    for (int64_t i = 0, count = tensor_count(&s->call.in[0]); i < count; i++) {
        int result = pcre2_match(r->code, bytes_of(in[i]), in[i].size, 0, 0, r->match, r->limits);
        bool invalid_utf8 = result <= PCRE2_ERROR_UTF8_ERR1 && result >= PCRE2_ERROR_UTF8_ERR21;
        if (result < PCRE2_ERROR_NOMATCH && !invalid_utf8)
            return regex_error(TARN_LIMIT_EXCEEDED, "the pattern is too costly to match", result);
        out[i] = result >= 0;
    }
    return NULL;
}

static tarn_status *prepare_regex(prepare_context *context, step *s) {
    regex *r;
    NEW(context->memory, r, 1);
    TRY(region_defer(context->memory, free_regex, r));
    if (!(r->allocator = pcre2_general_context_create(allocate, release, NULL)) ||
        !(r->compiler = pcre2_compile_context_create(r->allocator)) ||
        !(r->limits = pcre2_match_context_create(r->allocator)) ||
        !(r->match = pcre2_match_data_create(1, r->allocator)))
        return out_of_memory();
    pcre2_set_match_limit(r->limits, MATCH_STEP_LIMIT);
    pcre2_set_heap_limit(r->limits, MATCH_HEAP_LIMIT_KIB);
    tarn_string pattern = ((const regex_params *)s->call.params)->pattern;
    int error;
    size_t position;
    r->code = pcre2_compile(bytes_of(pattern), pattern.size,
                            PCRE2_UTF | PCRE2_ANCHORED | PCRE2_ENDANCHORED | PCRE2_DOLLAR_ENDONLY |
                                PCRE2_NEVER_BACKSLASH_C,
                            &error, &position, r->compiler);
    if (!r->code)
        return regex_error(TARN_INVALID_MODEL, "the pattern is not valid", error);
    s->state = r;
    s->run = run_regex;
    return NULL;
}

const kernel portable_regex_kernels[] = {
    {"RegexFullMatch", prepare_regex},
    {0},
};

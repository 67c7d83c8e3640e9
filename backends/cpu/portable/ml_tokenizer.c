#include "backends/backend.h"
#include "graph/ops/contrib/classical.h"

#include <string.h>

enum { WORKSPACE_INTS = 4096 };

/* A growing array. */
typedef struct pieces {
    tarn_string *items;
    size_t count, capacity;
} pieces;

typedef struct tokenizer {
    const tokenizer_params *p;
    region *memory;
    pcre2_match_data *match;
    int *workspace;
    pieces tokens; /* of all texts so far */
} tokenizer;

static bool continues_character(char byte) {
    return (byte & 0xC0) == 0x80;
}

static size_t next_character(tarn_string text, size_t at) {
    do
        at++;
    while (at < text.size && continues_character(text.data[at]));
    return at;
}

static bool is_long_enough(const tokenizer *t, tarn_string token) {
    int64_t characters = 0;
    for (size_t i = 0; i < token.size && characters < t->p->fewest_characters; i++)
        characters += !continues_character(token.data[i]);
    return characters == t->p->fewest_characters;
}

static tarn_status *add_token(tokenizer *t, tarn_string token) {
    pieces *all = &t->tokens;
    if (all->count == all->capacity) {
        tarn_string *larger;
        all->capacity = 2 * all->capacity + 64;
        NEW(t->memory, larger, all->capacity);
        if (all->count)
            memcpy(larger, all->items, all->count * sizeof *larger);
        all->items = larger;
    }
    all->items[all->count++] = token;
    return NULL;
}

typedef struct span {
    size_t start, size;
} span;

/* The first match from `at` on, or else an empty one at the end. The call that starts at 0 checks
 * that the whole text is UTF-8. */
static tarn_status *find(const tokenizer *t, const pcre2_code *pattern, tarn_string text, size_t at,
                         span *match) {
    int result =
        pcre2_dfa_match(pattern, (PCRE2_SPTR)text.data, text.size, at, at ? PCRE2_NO_UTF_CHECK : 0,
                        t->match, NULL, t->workspace, WORKSPACE_INTS);
    const size_t *ends = pcre2_get_ovector_pointer(t->match);
    *match = result < 0 ? (span){text.size, 0} : (span){ends[0], ends[1] - ends[0]};
    if (result >= PCRE2_ERROR_NOMATCH)
        return NULL;
    if (result == PCRE2_ERROR_NOMEMORY)
        return out_of_memory();
    PCRE2_UCHAR message[160];
    pcre2_get_error_message(result, message, sizeof message);
    bool bad_text = result <= PCRE2_ERROR_UTF8_ERR1 && result >= PCRE2_ERROR_UTF8_ERR21;
    return fail(bad_text ? TARN_INVALID_ARGUMENT : TARN_LIMIT_EXCEEDED,
                "a text cannot be split: %s", (const char *)message);
}

/* Adds the matches in a text, or what lies between them. */
static tarn_status *split(tokenizer *t, const pcre2_code *pattern, tarn_string text) {
    bool separates = t->p->separates;
    for (size_t at = 0; at < text.size;) {
        span match;
        TRY(find(t, pattern, text, at, &match));
        size_t start = match.start;
        tarn_string token = separates ? (tarn_string){text.data + at, start - at}
                                      : (tarn_string){text.data + start, match.size};
        bool kept = is_long_enough(t, token);
        if (kept)
            TRY(add_token(t, token));
        at = match.size && (kept || separates) ? start + match.size : next_character(text, start);
    }
    return NULL;
}

static tarn_status *tokenize(tokenizer *t, tarn_string text) {
    pieces *all = &t->tokens;
    size_t first = all->count;
    TRY(add_token(t, text));
    for (int64_t i = 0; i < t->p->pattern_count; i++) {
        size_t end = all->count;
        for (size_t k = first; k < end; k++)
            TRY(split(t, t->p->patterns[i], all->items[k]));
        /* The new pieces take the place of those that they came from. */
        memmove(all->items + first, all->items + end, (all->count - end) * sizeof *all->items);
        all->count -= end - first;
    }
    return NULL;
}

static void write_row(const tokenizer_params *p, const tarn_string *tokens, int64_t count,
                      tarn_string *row, int64_t width) {
    for (int64_t i = 0; i < width; i++)
        row[i] = p->padding;
    memcpy(row + p->marks_ends, tokens, (size_t)count * sizeof *row);
    if (p->marks_ends) {
        row[0] = (tarn_string){"\2", 1};
        row[count + 1] = (tarn_string){"\3", 1};
    }
}

static void free_match(void *match) {
    pcre2_match_data_free(match);
}

static tarn_status *evaluate_tokenizer(evaluation *e) {
    const tensor *x = &e->in[0]->tensor;
    TRY(expect_rank(x, "the input", 1, 2));
    tokenizer t = {e->node->params, e->memory};
    t.match = pcre2_match_data_create_from_pattern(t.p->patterns[0], NULL);
    if (!t.match)
        return out_of_memory();
    TRY(region_defer(e->memory, free_match, t.match));
    TRY(region_buffer(e->memory, WORKSPACE_INTS * sizeof(int), (void **)&t.workspace));
    int64_t count = tensor_count(x), most = 0, *starts;
    NEW(e->memory, starts, (size_t)count + 1);
    for (int64_t i = 0; i < count; i++) {
        TRY(tokenize(&t, ((const tarn_string *)x->data)[i]));
        starts[i + 1] = (int64_t)t.tokens.count;
        most = max_i64(most, starts[i + 1] - starts[i]);
    }
    shape padded = x->shape;
    int64_t width = padded.dims[padded.rank++] = most && t.p->marks_ends ? most + 2 : most;
    TRY(value_new_tensor(TARN_STRING, &padded, &e->out[0]));
    for (int64_t i = 0; width && i < count; i++)
        write_row(t.p, t.tokens.items + starts[i], starts[i + 1] - starts[i],
                  (tarn_string *)e->out[0]->tensor.data + i * width, width);
    return value_own_text(e->out[0]);
}

const kernel portable_ml_tokenizer_kernels[] = {
    {"Tokenizer", .evaluate = evaluate_tokenizer},
    {0},
};

/* StringNormalizer. Case follows the C library's Unicode tables, a character at a time. */
#include "backends/cpu/support/value_parts.h"
#include "base/map.h"
#include "graph/ops/text/text.h"

#include <limits.h>
#include <locale.h>
#include <pthread.h>
#include <stdlib.h>
#include <wchar.h>
#include <wctype.h>

static locale_t utf8_locale;

static void load_utf8_locale(void) {
    utf8_locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
}

/* Needs the UTF-8 locale on this thread. */
static tarn_status *change_case(region *r, case_change change, tarn_string *text) {
    if (change == CASE_KEPT)
        return NULL;
    char *changed;
    /* A character may grow, but at most from two bytes to three. */
    NEW(r, changed, 2 * text->size + MB_LEN_MAX);
    size_t size = 0;
    for (char first = change == CASE_LOWER ? 'A' : 'a';
         size < text->size && (uint8_t)text->data[size] < 0x80; size++) {
        char c = text->data[size];
        changed[size] = (char)(c >= first && c < first + 26 ? c ^ ('a' - 'A') : c);
    }
    mbstate_t reading = {0}, writing = {0};
    for (size_t at = size, used; at < text->size; at += used ? used : 1) {
        wchar_t c;
        used = mbrtowc(&c, text->data + at, text->size - at, &reading);
        if (used > text->size - at)
            return fail(TARN_INVALID_ARGUMENT, "a string is not valid UTF-8 at byte %zu", at);
        wint_t other = change == CASE_LOWER ? towlower((wint_t)c) : towupper((wint_t)c);
        size += wcrtomb(changed + size, (wchar_t)other, &writing);
    }
    *text = (tarn_string){changed, size};
    return NULL;
}

/* Fills `kept`, which has room for all of `in`. */
static tarn_status *normalize_words(region *r, const stopword_params *p, const tensor *in,
                                    tarn_string *kept, int64_t *count) {
    size_t stop_count = tensor_present(&p->stopwords) ? (size_t)tensor_count(&p->stopwords) : 0;
    case_change folding = p->case_sensitive || !stop_count ? CASE_KEPT : CASE_LOWER;
    map stops = {0};
    for (size_t i = 0; i < stop_count; i++) {
        tarn_string stop = ((const tarn_string *)p->stopwords.data)[i];
        TRY(status_prefix(change_case(r, folding, &stop), "stopwords"));
        TRY(map_put(r, &stops, stop.size ? stop.data : "", stop.size, &stops));
    }
    for (int64_t i = 0, total = tensor_count(in); i < total; i++) {
        tarn_string word = ((const tarn_string *)in->data)[i], folded = word;
        TRY(change_case(r, folding, &folded));
        if (map_get(&stops, folded.size ? folded.data : "", folded.size))
            continue;
        TRY(change_case(r, p->change, &word));
        kept[(*count)++] = word;
    }
    return NULL;
}

static tarn_status *evaluate_normalizer(evaluation *e) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_utf8_locale);
    if (!utf8_locale)
        return fail(TARN_UNSUPPORTED, "this system lacks the C.UTF-8 locale");
    tensor in;
    TRY(tensor_input(e, 0, "the input", TYPE(STRING), &in));
    REQUIRE(in.shape.rank == 1 || (in.shape.rank == 2 && in.shape.dims[0] == 1),
            "the input has shape %s; expected [C] or [1,C]", shape_format(&in.shape).text);
    tarn_string *kept;
    NEW(e->memory, kept, (size_t)tensor_count(&in) + 1);
    int64_t count = 0;
    locale_t callers = uselocale(utf8_locale);
    tarn_status *status = normalize_words(e->memory, e->node->params, &in, kept, &count);
    uselocale(callers);
    TRY(status);
    tensor out = {TARN_STRING, .shape = in.shape, .data = kept};
    /* If nothing is left, the output is one empty string. */
    out.shape.dims[out.shape.rank - 1] = max_i64(count, 1);
    return value_copy_tensor(&out, &e->out[0]);
}

const kernel portable_stopword_kernels[] = {
    {"StringNormalizer", .evaluate = evaluate_normalizer},
    {0},
};

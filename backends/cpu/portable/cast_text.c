/* Engine "cast", between numbers and strings. The caller's locale and rounding mode have no effect
 * on it. */
#include "backends/backend.h"
#include "graph/ops/math/cast.h"

#include <errno.h>
#include <fenv.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Room for any double without an exponent. */
enum { NUMBER_TEXT = 400, DOUBLE_DIGITS = 17 };

static bool reads_back(tarn_dtype type, const char *text, double x) {
    double read = strtod(text, NULL), stored;
    convert_numbers((strip){TARN_FLOAT64, &read, 0, 1}, (strip){type, &stored, 0, 1}, 1,
                    (cast_rules){.overflow = true});
    return load_real(type, &stored, 0) == x;
}

/* With no exponent, and with no more decimals than it takes to read the same number back. */
static void format_real(tarn_dtype type, double x, char *text) {
    if (!isfinite(x)) {
        snprintf(text, NUMBER_TEXT, "%s", isnan(x) ? "NaN" : x > 0 ? "INF" : "-INF");
        return;
    }
    int digits = 0;
    do
        snprintf(text, NUMBER_TEXT, "%.*e", digits++, x);
    while (digits < DOUBLE_DIGITS && !reads_back(type, text, x));
    long exponent = strtol(strchr(text, 'e') + 1, NULL, 10);
    snprintf(text, NUMBER_TEXT, "%.*f", (int)max_i64(digits - 1 - exponent, 0), x);
}

/* snprintf takes ten times as long. */
static size_t format_integer(int64_t x, bool is_signed, char *start) {
    char *text = start;
    uint64_t size = is_signed && x < 0 ? -(uint64_t)x : (uint64_t)x;
    if (is_signed && x < 0)
        *text++ = '-';
    for (uint64_t rest = size; rest >= 10; rest /= 10)
        text++;
    size_t length = (size_t)(++text - start);
    do
        *--text = (char)('0' + size % 10);
    while (size /= 10);
    return length;
}

static tarn_status *format_element(const step *s, int64_t i) {
    const tensor *in = &s->call.in[0];
    char text[NUMBER_TEXT];
    size_t length;
    if (dtype_is_float(in->type)) {
        format_real(in->type, tensor_real(in, i), text);
        length = strlen(text);
    } else {
        length = format_integer(tensor_integer(in, i), in->type != TARN_UINT64, text);
    }
    tarn_string *out = (tarn_string *)s->call.out[0].data + i;
    *out = (tarn_string){region_text(s->text, text, length), length};
    return out->data ? NULL : out_of_memory();
}

static tarn_status *parse_element(const step *s, int64_t i) {
    const tensor *out = &s->call.out[0];
    tarn_string in = ((const tarn_string *)s->call.in[0].data)[i];
    char *text = region_text(s->text, in.size ? in.data : "", in.size), *end;
    if (!text)
        return out_of_memory();
    if (!dtype_is_float(out->type)) {
        /* A double would round away the low digits of a long integer. */
        errno = 0;
        int64_t whole =
            out->type == TARN_UINT64 ? (int64_t)strtoull(text, &end, 10) : strtoll(text, &end, 10);
        if (in.size && end == text + in.size && !errno) {
            store_integer(out->type, out->data, i, whole);
            return NULL;
        }
    }
    double real = strtod(text, &end);
    if (!in.size || end != text + in.size)
        return fail(TARN_INVALID_ARGUMENT, "\"%.40s\" is not a number", text);
    convert_numbers((strip){TARN_FLOAT64, &real, 0, 1}, tensor_strip(out, i, 1), 1,
                    ((const cast_params *)s->call.params)->rules);
    return NULL;
}

static tarn_status *run_cast_text(step *s) {
    const tensor *in = &s->call.in[0];
    locale_t callers = uselocale(s->state);
    fenv_t callers_arithmetic;
    fegetenv(&callers_arithmetic);
    fesetenv(FE_DFL_ENV);
    tarn_status *status = NULL;
    for (int64_t i = 0, count = tensor_count(in); i < count && !status; i++)
        status = in->type == TARN_STRING ? parse_element(s, i) : format_element(s, i);
    fesetenv(&callers_arithmetic);
    uselocale(callers);
    return status;
}

static void free_locale(void *locale) {
    freelocale(locale);
}

static tarn_status *prepare_cast_text(prepare_context *context, step *s) {
    if ((s->call.in[0].type == TARN_STRING) == (s->call.out[0].type == TARN_STRING))
        return declined();
    s->run = run_cast_text;
    s->state = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    return s->state ? region_defer(context->memory, free_locale, s->state) : out_of_memory();
}

const kernel portable_cast_text_kernels[] = {
    {"cast", prepare_cast_text},
    {0},
};

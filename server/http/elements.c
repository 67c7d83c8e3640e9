#include "server/http/elements.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "server/http/json_in.h"

enum { NUMBERS_AT_ONCE = 256 };

/* The C library's readers stop by the end of a token, since a ']' follows the last. */
static bool read_integer(tarn_string token, const datatype *type, wide_number *number) {
    if (type->type == TARN_BOOL && (token_is(token, "true") || token_is(token, "false"))) {
        number->natural = *token.data == 't';
        return true;
    }
    if (!token_is_integer(token))
        return false;
    errno = 0;
    if (*token.data == '-')
        return (number->integer = strtoll(token.data, NULL, 10)) >= type->min && !errno;
    return (number->natural = strtoull(token.data, NULL, 10)) <= type->max && !errno;
}

static bool read_real(tarn_string token, double *real) {
    size_t sign = token.size && *token.data == '-';
    bool is_number =
        token.size > sign && isdigit((unsigned char)token.data[sign]) &&
        (token.size == sign + 1 || tolower((unsigned char)token.data[sign + 1]) != 'x');
    if (!is_number && !token_is_not_finite(token))
        return false;
    char *end;
    *real = strtod(token.data, &end);
    return end == token.data + token.size && (!is_number || isfinite(*real));
}

/* Languages whose numbers are all doubles put large integers, NaN and the infinities in quotes. */
static bool read_number(tarn_string token, const datatype *type, wide_number *number) {
    if (token.size > 2 && *token.data == '"') {
        token = (tarn_string){token.data + 1, token.size - 2};
        if (!token_is_integer(token) && !token_is_not_finite(token))
            return false;
    }
    return type->wide == TARN_FLOAT64 ? read_real(token, &number->real)
                                      : read_integer(token, type, number);
}

typedef struct reader {
    tarn_string rest;
    const datatype *type;
    buffer strings; /* in the binary form */
    char *numbers;  /* where the next go; NULL while they are only checked */
    wide_number block[NUMBERS_AT_ONCE];
    size_t in_block;
    problem *why;
} reader;

static bool store_block(reader *r) {
    size_t count = r->numbers ? r->in_block : 0;
    r->in_block = 0;
    if (!count)
        return true;
    char *to = r->numbers;
    r->numbers += count * tarn_dtype_size(r->type->type);
    return succeeded(tarn_convert(r->type->wide, r->block, r->type->type, to, count), r->why);
}

static bool read_string(reader *r, tarn_string token) {
    /* As for the outline. */
    if (!account_take(r->strings.account, 3 * token.size, &r->strings.failure))
        return true;
    json_t *string = json_loadb(token.data, token.size, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
    bool ok = json_is_string(string) && json_string_length(string) <= UINT32_MAX;
    uint32_t size = (uint32_t)json_string_length(string);
    buffer_add(&r->strings, &size, sizeof size);
    buffer_add(&r->strings, json_string_value(string), size);
    json_decref(string);
    account_return(r->strings.account, 3 * token.size);
    return ok;
}

static bool read_element(reader *r, tarn_string token) {
    if (r->type->type == TARN_STRING ? !read_string(r, token)
                                     : !read_number(token, r->type, &r->block[r->in_block++]))
        return invalid(r->why, "\"data\" holds an item that is not a valid %s", r->type->name);
    return r->in_block < NUMBERS_AT_ONCE || store_block(r);
}

/* Moves to the next item of an array and gives its first token. False at the end, or, with a
 * reason, where a comma is missing. */
static bool next_item(reader *r, size_t index, tarn_string *token) {
    *token = json_token(&r->rest);
    if (token_is(*token, "]"))
        return false;
    if (index == 0)
        return true;
    if (!token_is(*token, ","))
        return invalid(r->why, "invalid JSON: ',' or ']' expected in an array");
    *token = json_token(&r->rest);
    return true;
}

static bool read_level(reader *r, tarn_string token, const int64_t *dims, int rank) {
    if (!token_is(token, "["))
        return invalid(r->why, "\"data\" must be an array, flat or nested as the shape says");
    size_t count = 0;
    for (; next_item(r, count, &token); count++) {
        if (count == (size_t)dims[0]) /* the rest are only counted, for the message */
            r->numbers = NULL;
        if (!(rank > 1 ? read_level(r, token, dims + 1, rank - 1) : read_element(r, token)))
            return false;
    }
    return !r->why->status && (count == (size_t)dims[0] ||
                               invalid(r->why, "\"data\" has %zu items where the shape needs %zu",
                                       count, (size_t)dims[0]));
}

bool tensor_from_json(const tensor_form *form, tarn_string text, problem *why) {
    if (!text.data)
        return invalid(why, "\"data\" must be an array, flat or nested as the shape says");
    reader r = {text, form->type, {.account = form->account}, .why = why};
    tarn_string opener = json_token(&r.rest), ahead = r.rest;
    bool nested = form->outer.rank > 1 && token_is(json_token(&ahead), "[");
    bool is_text = form->type->type == TARN_STRING;
    /* An element takes two bytes at least, so a larger count will be found wrong. */
    if (!is_text && form->count <= text.size / 2) {
        if (!tensor_make(form, NULL, why))
            return false;
        r.numbers = tarn_tensor_data(*form->tensor);
    }
    int64_t count = (int64_t)form->count;
    bool ok =
        read_level(&r, opener, nested ? form->outer.dims : &count, nested ? form->outer.rank : 1) &&
        (is_text ? buffer_is_sound(&r.strings, "the tensor", why) &&
                       tensor_from_bytes(form, r.strings.data, r.strings.size, why)
                 : store_block(&r));
    buffer_clear(&r.strings);
    return ok;
}

bool shape_from_json(tarn_string text, dim_list *shape, problem *why) {
    reader r = {text, .why = why};
    tarn_string token = text.data ? json_token(&r.rest) : text;
    for (shape->rank = 0; text.data && next_item(&r, (size_t)shape->rank, &token); shape->rank++) {
        wide_number size;
        if (shape->rank == MAX_TENSOR_RANK)
            break;
        if (!read_integer(token, datatype_of(TARN_INT64), &size))
            return invalid(why, "dimension %d of the shape is not a size", shape->rank);
        shape->dims[shape->rank] = size.integer;
    }
    return token_is(token, "]") ||
           invalid(why, "\"shape\" must be an array of at most %d sizes", MAX_TENSOR_RANK);
}

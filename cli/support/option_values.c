/* The parsers that flag tables name. */
#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli/support/options.h"
#include "cli/support/report.h"

bool parse_switch(const flag *self, const char *text, void *field) {
    (void)self, (void)text;
    *(bool *)field = true;
    return true;
}

bool parse_path(const flag *self, const char *text, void *field) {
    (void)self;
    *(const char **)field = text;
    return true;
}

bool parse_repeated(const flag *self, const char *text, void *field) {
    (void)self;
    string_list *list = field;
    list->items = grow(list->items, list->count, sizeof *list->items);
    list->items[list->count++] = text;
    return true;
}

/* Reads digits and moves past them. */
static bool read_number(const char **text, int64_t *number) {
    if (!isdigit((unsigned char)**text))
        return false;
    char *end;
    errno = 0;
    *number = strtoll(*text, &end, 10);
    *text = end;
    return errno == 0;
}

bool parse_positive(const flag *self, const char *text, void *field) {
    (void)self;
    int64_t number;
    if (!read_number(&text, &number) || *text || number < 1 || number > INT_MAX)
        return fail("expected a whole number from 1 to %d", INT_MAX);
    *(int *)field = (int)number;
    return true;
}

bool parse_choice(const flag *self, const char *text, void *field) {
    const char *choice = self->value;
    for (int index = 0; *choice; index++) {
        size_t length = strcspn(choice, "|");
        if (strlen(text) == length && strncmp(choice, text, length) == 0) {
            *(int *)field = index;
            return true;
        }
        choice += length + (choice[length] == '|');
    }
    return fail("expected one of %s", self->value);
}

/* Reads "1x3x224" or "1,3,224". No text at all is a scalar's shape. */
static bool read_shape(const char *text, shape *result) {
    *result = (shape){0};
    while (*text) {
        if (result->rank > 0 && !strchr("xX,", *text++))
            return false;
        if (result->rank == MAX_DIMS || !read_number(&text, &result->dims[result->rank++]))
            return false;
    }
    return true;
}

bool parse_named_shape(const flag *self, const char *text, void *field) {
    (void)self;
    const char *equals = strrchr(text, '=');
    named_shape item = {0};
    if (!read_shape(equals ? equals + 1 : text, &item.shape))
        return fail("expected sizes such as input=1x3x224x224");
    if (equals)
        item.name = format("%.*s", (int)(equals - text), text);
    shape_list *list = field;
    list->items = grow(list->items, list->count, sizeof *list->items);
    list->items[list->count++] = item;
    return true;
}

bool parse_named_size(const flag *self, const char *text, void *field) {
    const shape_list *list = field;
    const named_shape *item =
        parse_named_shape(self, text, field) ? &list->items[list->count - 1] : NULL;
    if (!item || !item->name || !*item->name || item->shape.rank != 1)
        return fail("expected a dimension's name and size, such as batch=8");
    for (const named_shape *earlier = list->items; earlier < item; earlier++)
        if (strcmp(earlier->name, item->name) == 0)
            return fail("the dimension is given twice");
    return true;
}

bool parse_tolerance(const flag *self, const char *text, void *field) {
    (void)self;
    char *end;
    double value = strtod(text, &end);
    if (*end || !isfinite(value) || value < 0)
        return fail("expected a number that is not negative, such as 1e-3");
    *(optional_real *)field = (optional_real){true, value};
    return true;
}

bool parse_size(const flag *self, const char *text, void *field) {
    (void)self;
    shape *size = field;
    bool ok = read_shape(text, size);
    if (ok && size->rank == 1)
        size->dims[size->rank++] = size->dims[0];
    if (!ok || size->rank != 2 || size->dims[0] == 0 || size->dims[1] == 0)
        return fail("expected a height and width such as 224x320, or one number for both");
    return true;
}

bool parse_channels(const flag *self, const char *text, void *field) {
    (void)self;
    channel_values *channels = field;
    for (channels->count = 0; channels->count < 3;) {
        char *end;
        float value = strtof(text, &end);
        if (end == text || !isfinite(value))
            break;
        channels->values[channels->count++] = value;
        if (*end == '\0' && channels->count != 2)
            return true;
        if (*end != ',')
            break;
        text = end + 1;
    }
    return fail("expected one number, or three such as 0.485,0.456,0.406");
}

bool parse_divisors(const flag *self, const char *text, void *field) {
    if (!parse_channels(self, text, field))
        return false;
    const channel_values *channels = field;
    for (size_t i = 0; i < channels->count; i++)
        if (channels->values[i] == 0)
            return fail("cannot divide by zero");
    return true;
}

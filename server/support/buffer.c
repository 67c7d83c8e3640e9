#include "server/support/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Above the sizes that glibc caches for each thread. Otherwise every thread would come to hold a
 * freed block for each length of body that it has seen. */
enum { FIRST_CAPACITY = 2048, CHARGING_STEP = 2048 };

static bool allocate(buffer *b, size_t capacity) {
    char *data = realloc(b->data, capacity);
    if (!data)
        return no_memory(&b->failure);
    b->data = data;
    b->capacity = capacity;
    return true;
}

void buffer_expect(buffer *b, size_t size) {
    if (size > b->capacity && size > FIRST_CAPACITY)
        allocate(b, size);
}

bool buffer_reserve(buffer *b, size_t extra) {
    size_t limit = b->limit ? b->limit : SIZE_MAX / 4, needed = b->size + extra;
    if (b->failure.status)
        return false;
    if (extra > limit - b->size)
        return refuse(&b->failure, FAULT_TOO_LARGE, "%s", "");
    if (b->account && needed > b->charged) {
        if (!account_take(b->account, needed + CHARGING_STEP - b->charged, &b->failure))
            return false;
        b->charged = needed + CHARGING_STEP;
    }
    size_t doubled = b->capacity ? 2 * b->capacity : FIRST_CAPACITY;
    return needed <= b->capacity || allocate(b, needed > doubled ? needed : doubled);
}

void buffer_add(buffer *b, const void *bytes, size_t size) {
    if (size == 0 || !buffer_reserve(b, size))
        return;
    memcpy(b->data + b->size, bytes, size);
    b->size += size;
}

void buffer_add_text(buffer *b, const char *text) {
    buffer_add(b, text, strlen(text));
}

void buffer_format(buffer *b, const char *pattern, ...) {
    char text[256];
    va_list arguments;
    va_start(arguments, pattern);
    vsnprintf(text, sizeof text, pattern, arguments);
    va_end(arguments);
    buffer_add_text(b, text);
}

bool buffer_is_sound(const buffer *b, const char *what, problem *why) {
    if (!b->failure.status)
        return true;
    if (!*b->failure.message)
        return refuse(why, FAULT_TOO_LARGE, "%s is over the limit of %zu bytes", what, b->limit);
    *why = b->failure;
    return false;
}

void buffer_clear(buffer *b) {
    free(b->data);
    account_return(b->account, b->charged);
    b->data = NULL;
    b->size = b->capacity = b->charged = b->failure.status = 0;
}

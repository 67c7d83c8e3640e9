#include "base/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* A chunk starts with one of these and frees itself, after everything that was put in it. */
struct region_cleanup {
    struct region_cleanup *next;
    void (*call)(void *);
    void *object;
};

enum { ITEM_ALIGNMENT = 16, CHUNK_HEADER = 32, FIRST_CHUNK = 1024, LARGEST_CHUNK = 256 * 1024 };

static char *add_chunk(region *r, size_t size) {
    struct region_cleanup *chunk = memory_alloc(CHUNK_HEADER + size);
    if (!chunk)
        return NULL;
    *chunk = (struct region_cleanup){r->cleanups, memory_free, chunk};
    r->cleanups = chunk;
    return (char *)chunk + CHUNK_HEADER;
}

static char *take(region *r, size_t size) {
    if (SEPARATE_ALLOCATIONS || size > LARGEST_CHUNK / 4)
        return add_chunk(r, size);
    size = (size + ITEM_ALIGNMENT - 1) / ITEM_ALIGNMENT * ITEM_ALIGNMENT;
    if (!r->next || size > r->left) {
        if (r->chunk_size < LARGEST_CHUNK)
            r->chunk_size = r->chunk_size ? 2 * r->chunk_size : FIRST_CHUNK;
        size_t capacity = size > r->chunk_size ? size : r->chunk_size;
        r->chunk = r->next = add_chunk(r, capacity);
        if (!r->next)
            return NULL;
        r->left = capacity;
    }
    char *memory = r->next;
    r->next += size;
    r->left -= size;
    return memory;
}

void *region_alloc(region *r, size_t count, size_t size) {
    if (__builtin_mul_overflow(count, size, &size) || size > SIZE_MAX / 2)
        return NULL;
    char *memory = take(r, size);
    return memory ? memset(memory, 0, size) : NULL;
}

tarn_status *region_buffer(region *r, size_t size, void **buffer) {
    void *memory = memory_alloc(size);
    if (!memory)
        return cannot_allocate(size);
    TRY(region_defer(r, memory_free, memory));
    *buffer = memory;
    return NULL;
}

char *region_text(region *r, const char *text, size_t size) {
    char *copy = region_alloc(r, size + 1, 1);
    return copy && size ? memcpy(copy, text, size) : copy;
}

char *region_printf(region *r, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *text = length < 0 ? NULL : region_alloc(r, (size_t)length + 1, 1);
    if (text) {
        va_start(arguments, format);
        vsnprintf(text, (size_t)length + 1, format, arguments);
        va_end(arguments);
    }
    return text;
}

tarn_status *region_defer(region *r, void (*cleanup)(void *), void *object) {
    struct region_cleanup *entry = region_alloc(r, 1, sizeof *entry);
    if (!entry) {
        cleanup(object);
        return out_of_memory();
    }
    *entry = (struct region_cleanup){r->cleanups, cleanup, object};
    r->cleanups = entry;
    return NULL;
}

static void clean_up(const region *r, const struct region_cleanup *kept) {
    for (struct region_cleanup *entry = r->cleanups, *next; entry; entry = next) {
        next = entry->next;
        if (entry != kept)
            entry->call(entry->object);
    }
}

void region_free(region *r) {
    clean_up(r, NULL);
    *r = (region){0};
}

void region_clear(region *r) {
    if (!r->chunk) {
        region_free(r);
        return;
    }
    struct region_cleanup *kept = (struct region_cleanup *)(r->chunk - CHUNK_HEADER);
    clean_up(r, kept);
    kept->next = NULL;
    r->cleanups = kept;
    r->left += (size_t)(r->next - r->chunk);
    r->next = r->chunk;
}

tarn_status *list_append(region *r, list *l, void *item) {
    if (l->count == l->capacity) {
        size_t capacity = l->capacity ? 2 * l->capacity : 4;
        void **items;
        NEW(r, items, capacity);
        if (l->count)
            memcpy(items, l->items, l->count * sizeof *items);
        l->items = items;
        l->capacity = capacity;
    }
    l->items[l->count++] = item;
    return NULL;
}

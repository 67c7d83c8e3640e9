/* The library's heap, and regions that free many allocations at once. */
#ifndef TARN_BASE_MEMORY_H
#define TARN_BASE_MEMORY_H

#include "base/status.h"

enum { MEMORY_ALIGNMENT = 64 };

/* Sanitizer builds give every tensor and region entry its own allocation, so overruns are seen. */
#ifdef TARN_SANITIZED
enum { SEPARATE_ALLOCATIONS = 1 };
#else
enum { SEPARATE_ALLOCATIONS = 0 };
#endif

/* Uninitialised and aligned to MEMORY_ALIGNMENT. NULL only on failure, even for size 0. */
void *memory_alloc(size_t size);
void memory_free(void *memory);

/* Counts what a session has allocated, against a limit. It lasts until it has been closed and all
 * that was charged to it is freed. */
typedef struct memory_account memory_account;

/* NULL without memory. */
memory_account *memory_account_open(size_t limit);
void memory_account_close(memory_account *account);

/* Charges this thread's allocations to `account`, or to none, and returns the one before. */
memory_account *memory_charge_to(memory_account *account);

/* Stops counting an allocation that now belongs to the caller, or holds nothing. Takes NULL. */
void memory_disown(void *memory);

/* Counts it against this thread's account again. False if that is past the limit. */
bool memory_own(void *memory);

/* If this thread's last failed allocation was refused by its account, adds that to the error. */
TARN_MUST_USE tarn_status *memory_explain(tarn_status *status);

/* The error for a failed allocation whose size the user can do something about. */
#define cannot_allocate(size)                                                                      \
    fail(TARN_OUT_OF_MEMORY, "out of memory: cannot allocate %zu bytes", (size_t)(size))

/* Zero-initialise to start. Not thread-safe. */
typedef struct region {
    struct region_cleanup *cleanups;
    char *chunk; /* the one that `next` is in */
    char *next;
    size_t left;
    size_t chunk_size;
} region;

/* Zeroed memory for `count` items, aligned for any standard type; NULL on failure. */
void *region_alloc(region *r, size_t count, size_t size);

/* Uninitialised memory as from memory_alloc, for tensor data. */
TARN_MUST_USE tarn_status *region_buffer(region *r, size_t size, void **buffer);

/* A NUL-terminated copy; NULL on failure. */
char *region_text(region *r, const char *text, size_t size);
char *region_printf(region *r, const char *format, ...) PRINTF_LIKE(2);

/* Calls `cleanup(object)` when the region is freed, latest first, or at once if this fails. */
TARN_MUST_USE tarn_status *region_defer(region *r, void (*cleanup)(void *), void *object);

/* Leaves the region empty and usable. */
void region_free(region *r);

/* The same, but it keeps its last chunk, so that filling it again allocates nothing. */
void region_clear(region *r);

/* Points `pointer` at `count` zeroed items, or returns an error from the calling function. */
#define NEW(r, pointer, count)                                                                     \
    do {                                                                                           \
        (pointer) = region_alloc(r, count, sizeof(__typeof__(*(pointer))));                        \
        if (!(pointer))                                                                            \
            return out_of_memory();                                                                \
    } while (0)

/* A growing array of pointers in a region. Zero-initialise to start. */
typedef struct list {
    void **items;
    size_t count;
    size_t capacity;
} list;

TARN_MUST_USE tarn_status *list_append(region *r, list *l, void *item);

#endif

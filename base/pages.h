/* Advice to the system about the pages under an allocation. Failure is harmless, and ignored. */
#ifndef TARN_BASE_PAGES_H
#define TARN_BASE_PAGES_H

#include <stddef.h>

/* The header's macros do nothing without ASan. */
#ifdef TARN_SANITIZED
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(start, size) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(start, size) ((void)0)
#endif

enum { HUGE_PAGE = 2 << 20 };

/* Huge pages save weights and arenas most of their page faults and TLB misses. */
void pages_prefer_huge(void *start, size_t size);

/* For memory that is filled a little at a time, all over. pages_merge then makes them huge. */
void pages_prefer_small(void *start, size_t size);
void pages_merge(void *start, size_t size);

/* Gives the memory back, and keeps the addresses. Nothing may touch them until pages_revive, after
 * which their contents are undefined. */
void pages_discard(void *start, size_t size);
void pages_revive(void *start, size_t size);

#endif

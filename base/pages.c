#include "base/pages.h"

#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

/* From Linux 6.1. Older ones merge pages in their own time. */
#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25
#endif

/* Covers only the pages that lie wholly in the range. */
static void advise(void *start, size_t size, size_t page, int advice) {
    size_t lead = -(uintptr_t)start % page;
    if (size >= lead + page)
        madvise((char *)start + lead, (size - lead) / page * page, advice);
}

static size_t small_page(void) {
    return (size_t)sysconf(_SC_PAGESIZE);
}

void pages_prefer_huge(void *start, size_t size) {
    advise(start, size, HUGE_PAGE, MADV_HUGEPAGE);
}

void pages_prefer_small(void *start, size_t size) {
    if (size >= HUGE_PAGE / 2)
        advise(start, size, small_page(), MADV_NOHUGEPAGE);
}

void pages_merge(void *start, size_t size) {
    pages_prefer_huge(start, size);
    advise(start, size, HUGE_PAGE, MADV_COLLAPSE);
}

void pages_discard(void *start, size_t size) {
    /* Or the system would make a huge page again from the small one that is left before them. */
    pages_prefer_small(start, size);
    advise(start, size, small_page(), MADV_DONTNEED);
    ASAN_POISON_MEMORY_REGION(start, size);
}

void pages_revive(void *start, size_t size) {
    ASAN_UNPOISON_MEMORY_REGION(start, size);
    pages_prefer_huge(start, size);
}

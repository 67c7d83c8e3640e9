#include "tests/unit/guarded_buffer.h"

#include <criterion/criterion.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { FILLER = 0x5B };

static size_t page_size(void) {
    return (size_t)sysconf(_SC_PAGESIZE);
}

static void protect(const guarded_buffer *b, int access) {
    if (mprotect(b->pages, b->pages_size, access) != 0)
        cr_assert_fail("mprotect failed");
}

guarded_buffer guarded_new(size_t count, size_t element_size, guard_side side) {
    size_t page = page_size(), size = count * element_size;
    size_t usable = (size + element_size + page - 1) / page * page;
    unsigned char *all =
        mmap(NULL, usable + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (all == MAP_FAILED)
        cr_assert_fail("cannot map %zu bytes", usable);
    size_t start = side == GUARD_END ? usable - size : side == GUARD_START ? 0 : element_size;
    guarded_buffer b = {all + page + start, size, all + page, usable};
    protect(&b, PROT_READ | PROT_WRITE);
    memset(b.pages, FILLER, usable);
    return b;
}

void guarded_freeze(const guarded_buffer *b) {
    protect(b, PROT_READ);
}

static void check_filler(const guarded_buffer *b, ptrdiff_t begin, ptrdiff_t end) {
    for (ptrdiff_t at = begin; at < end; at++) {
        if (((const unsigned char *)b->data)[at] != FILLER)
            cr_assert_fail("byte %td of a buffer of %zu was written", at, b->size);
    }
}

void guarded_free(const guarded_buffer *b) {
    ptrdiff_t before = (unsigned char *)b->data - b->pages;
    check_filler(b, -before, 0);
    check_filler(b, (ptrdiff_t)b->size, (ptrdiff_t)b->pages_size - before);
    munmap(b->pages - page_size(), b->pages_size + 2 * page_size());
}

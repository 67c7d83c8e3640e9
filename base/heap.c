/* The one place where the library's memory comes from. */
#include "base/memory.h"

#include "base/pages.h"

#include <stdatomic.h>
#include <stddef.h>
#include <stdlib.h>

struct memory_account {
    size_t limit;
    atomic_size_t used; /* and one more while it is open; whoever brings this to 0 frees it */
};

/* Lies MEMORY_ALIGNMENT bytes before each allocation. */
typedef struct header {
    memory_account *account;
    size_t size;
    void *block;
} header;

enum { LARGEST_CACHED = 1024 };

static _Thread_local memory_account *current;
static _Thread_local bool refused;

memory_account *memory_account_open(size_t limit) {
    memory_account *account = malloc(sizeof *account);
    if (account) {
        account->limit = limit;
        atomic_init(&account->used, 1);
    }
    return account;
}

static void refund(memory_account *account, size_t size) {
    if (account && atomic_fetch_sub(&account->used, size) == size)
        free(account);
}

static bool charge(memory_account *account, size_t size) {
    size_t used = atomic_load(&account->used);
    while (size <= account->limit - (used - 1)) {
        if (atomic_compare_exchange_weak(&account->used, &used, used + size))
            return true;
    }
    return false;
}

void memory_account_close(memory_account *account) {
    refund(account, 1);
}

memory_account *memory_charge_to(memory_account *account) {
    memory_account *before = current;
    current = account;
    refused = false;
    return before;
}

tarn_status *memory_explain(tarn_status *status) {
    if (!refused || tarn_status_code(status) != TARN_OUT_OF_MEMORY)
        return status;
    return status_prefix(status, "past the memory limit of %zu bytes", current->limit);
}

/* glibc keeps seven freed blocks of every size up to 1 KB for each thread. With any size allowed, a
 * thread that frees tensors would slowly hoard 240 KB. */
static size_t block_size(size_t size) {
    size_t block = 2 * MEMORY_ALIGNMENT;
    while (block < size)
        block *= 2;
    return block;
}

void *memory_alloc(size_t size) {
    if (size > SIZE_MAX / 2)
        return NULL;
    size += MEMORY_ALIGNMENT;
    if (current && !charge(current, size)) {
        refused = true;
        return NULL;
    }
    /* We align blocks ourselves. Asked to, glibc is many times slower for a small one. A large one
     * it maps afresh each time: it frees less than it asked for, and reuses only sizes that it has
     * freed. */
    size_t alignment = size >= HUGE_PAGE ? HUGE_PAGE : MEMORY_ALIGNMENT;
    size_t padded = size + alignment - _Alignof(max_align_t);
    padded = padded <= LARGEST_CACHED ? block_size(padded) : padded;
    void *block;
    if (posix_memalign(&block, _Alignof(max_align_t), padded)) {
        refund(current, size);
        return NULL;
    }
    size_t lead = -(uintptr_t)block % alignment;
    char *start = (char *)block + lead;
    ASAN_POISON_MEMORY_REGION(start + size, padded - lead - size);
    pages_prefer_huge(start, size);
    *(header *)start = (header){current, size, block};
    ASAN_POISON_MEMORY_REGION((header *)start + 1, MEMORY_ALIGNMENT - sizeof(header));
    return start + MEMORY_ALIGNMENT;
}

static header *header_of(void *memory) {
    return (header *)((char *)memory - MEMORY_ALIGNMENT);
}

void memory_disown(void *memory) {
    if (memory && header_of(memory)->account) {
        refund(header_of(memory)->account, header_of(memory)->size);
        header_of(memory)->account = NULL;
    }
}

bool memory_own(void *memory) {
    header *h = header_of(memory);
    if (h->account || !current)
        return true;
    if (charge(current, h->size))
        h->account = current;
    else
        refused = true;
    return h->account;
}

void memory_free(void *memory) {
    if (memory) {
        memory_disown(memory);
        free(header_of(memory)->block);
    }
}

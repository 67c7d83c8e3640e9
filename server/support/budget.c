#include "server/support/budget.h"

#include <stdatomic.h>

enum { SMALL_ACCOUNT_BYTES = 64 << 10 };

static bool take_within(budget *b, size_t bytes, size_t limit) {
    size_t used = b->used;
    do {
        if (used > limit || bytes > limit - used)
            return false;
    } while (!atomic_compare_exchange_weak(&b->used, &used, used + bytes));
    return true;
}

bool account_take(account *a, size_t bytes, problem *why) {
    if (!a || !a->budget || !bytes)
        return true;
    budget *b = a->budget;
    bool fits_alone = bytes <= b->limit && a->held + bytes <= b->limit;
    bool is_small = fits_alone && a->held + bytes <= SMALL_ACCOUNT_BYTES;
    if (!take_within(b, bytes, b->limit + (is_small ? b->limit / 8 : 0))) {
        if (!a->may_overdraw && !fits_alone)
            return refuse(why, FAULT_TOO_LARGE,
                          "the request needs more than the %zu bytes of memory that all may share",
                          b->limit);
        if (!a->may_overdraw || (!a->overdraws && atomic_exchange(&b->overdrawn, true)))
            return refuse(why, FAULT_UNAVAILABLE, "the memory for requests is in use; try again");
        a->overdraws = true;
        b->used += bytes;
    }
    a->held += bytes;
    return true;
}

void account_return(account *a, size_t bytes) {
    if (!a || !a->budget)
        return;
    a->budget->used -= bytes;
    a->held -= bytes;
    if (a->overdraws && !a->held)
        a->budget->overdrawn = a->overdraws = false;
}

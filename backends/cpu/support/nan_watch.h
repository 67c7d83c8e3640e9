/* Notices NaNs at no cost to the loop that meets them.
 *
 * x86's vector maximum drops a NaN in one of its operands, and guarding against that doubles its
 * cost. But it also raises the thread's "invalid operation" flag, so a loop can run unguarded and
 * be repeated with care if the flag went up. ARM's maximum keeps NaN, and needs none of this. */
#ifndef TARN_BACKENDS_CPU_SUPPORT_NAN_WATCH_H
#define TARN_BACKENDS_CPU_SUPPORT_NAN_WATCH_H

#include <stdbool.h>

#ifdef __x86_64__
#include <xmmintrin.h>

enum { NAN_WATCH_EXISTS = true };

/* Lowers the flag, and keeps it from trapping. Returns the state for nan_watch_end to restore. */
static inline unsigned nan_watch_begin(void) {
    unsigned before = _mm_getcsr();
    _mm_setcsr((before & ~(unsigned)_MM_EXCEPT_INVALID) | _MM_MASK_INVALID);
    return before;
}

/* The watched work must be behind a call that the compiler cannot see into. */
static inline bool nan_watch_tripped(void) {
    return _mm_getcsr() & _MM_EXCEPT_INVALID;
}

static inline void nan_watch_end(unsigned before) {
    _mm_setcsr(before);
}
#else
enum { NAN_WATCH_EXISTS = false };

static inline unsigned nan_watch_begin(void) {
    return 0;
}

static inline bool nan_watch_tripped(void) {
    return false;
}

static inline void nan_watch_end(unsigned before) {
    (void)before;
}
#endif

/* Some emulators, Valgrind among them, never raise the flag. */
static inline bool nan_watch_works(void (*compare_nan)(void)) {
    if (!NAN_WATCH_EXISTS)
        return false;
    unsigned before = nan_watch_begin();
    compare_nan();
    bool tripped = nan_watch_tripped();
    nan_watch_end(before);
    return tripped;
}

#endif

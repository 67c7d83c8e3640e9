/* How much of the calling thread's stack is left. The host chose its size, and it may be small. */
#ifndef TARN_BASE_STACK_H
#define TARN_BASE_STACK_H

#include "base/status.h"

enum {
    /* What any of Tarn's work needs, beyond the frames of nested messages and subgraphs. */
    STACK_RESERVE = 40 << 10,
    /* The least that is supported at any nesting. Also assumed for a coroutine's stack, whose
     * bounds the system does not know. */
    SMALL_STACK = 128 << 10,
};

size_t stack_room(void);

/* An error unless STACK_RESERVE and `more` bytes are left. Each recursion checks this. */
TARN_MUST_USE tarn_status *stack_require(size_t more);

#endif

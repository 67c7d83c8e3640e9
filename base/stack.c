#include "base/stack.h"

#include <pthread.h>

typedef struct bounds {
    bool looked_up;
    uintptr_t low;
    size_t size; /* 0 if the system would not say */
} bounds;

static bounds look_up_bounds(void) {
    bounds b = {.looked_up = true};
    pthread_attr_t attributes;
    void *low;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0)
        return b;
    if (pthread_attr_getstack(&attributes, &low, &b.size) == 0)
        b.low = (uintptr_t)low;
    pthread_attr_destroy(&attributes);
    return b;
}

size_t stack_room(void) {
    static _Thread_local bounds own;
    if (!own.looked_up)
        own = look_up_bounds();
    size_t room = (uintptr_t)__builtin_frame_address(0) - own.low;
    return room < own.size ? room : SMALL_STACK;
}

tarn_status *stack_require(size_t more) {
    size_t room = stack_room();
    if (room >= STACK_RESERVE + more)
        return NULL;
    return fail(TARN_LIMIT_EXCEEDED,
                "this thread has only %zu KiB of stack left; call Tarn with %d KiB", room >> 10,
                SMALL_STACK >> 10);
}

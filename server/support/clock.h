/* Monotonic time, in microseconds. */
#ifndef TARN_SERVER_SUPPORT_CLOCK_H
#define TARN_SERVER_SUPPORT_CLOCK_H

#include <pthread.h>
#include <stdint.h>
#include <time.h>

static inline int64_t now_us(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static inline int64_t sooner(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline void wait_until(pthread_cond_t *signal, pthread_mutex_t *lock, int64_t time_us) {
    struct timespec time = {time_us / 1000000, time_us % 1000000 * 1000};
    pthread_cond_clockwait(signal, lock, CLOCK_MONOTONIC, &time);
}

#endif

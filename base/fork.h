/* Keeps the library usable in a child of fork(), which has only the thread that forked.
 *
 * A lock that another thread held would stay locked there, so a fork waits until no thread is
 * between these two calls. They nest. Nothing between them should call back into the host, which
 * may be holding its own locks while it forks. */
#ifndef TARN_BASE_FORK_H
#define TARN_BASE_FORK_H

#include <pthread.h>

void forks_delay(void);
void forks_allow(void);

/* For every mutex of the library. */
static inline void mutex_lock(pthread_mutex_t *m) {
    forks_delay();
    pthread_mutex_lock(m);
}

static inline void mutex_unlock(pthread_mutex_t *m) {
    pthread_mutex_unlock(m);
    forks_allow();
}

#endif

#include "base/fork.h"

#include "base/team.h"

/* A fork holds the turnstile while it waits, so that busy threads cannot keep it out for ever. */
static pthread_mutex_t turnstile = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t gate = PTHREAD_RWLOCK_INITIALIZER;
static _Thread_local int depth;

void forks_delay(void) {
    if (depth++)
        return;
    pthread_mutex_lock(&turnstile);
    pthread_rwlock_rdlock(&gate);
    pthread_mutex_unlock(&turnstile);
}

void forks_allow(void) {
    if (!--depth)
        pthread_rwlock_unlock(&gate);
}

static void before_fork(void) {
    team_dismiss();
    pthread_mutex_lock(&turnstile);
    pthread_rwlock_wrlock(&gate);
}

static void in_parent(void) {
    pthread_rwlock_unlock(&gate);
    pthread_mutex_unlock(&turnstile);
}

/* The locks know their owner by a thread id, which has changed. */
static void in_child(void) {
    pthread_rwlock_init(&gate, NULL);
    pthread_mutex_init(&turnstile, NULL);
}

/* On loading, since the host's own use of OpenMP would hang a child's first run just as ours. */
__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(before_fork, in_parent, in_child);
}

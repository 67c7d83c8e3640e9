/* Threads that take tasks from a list. */
#ifndef TARN_SERVER_SUPPORT_POOL_H
#define TARN_SERVER_SUPPORT_POOL_H

#include <pthread.h>

#include "server/support/problem.h"

enum { MAX_POOL_THREADS = 8 };

/* Lies within whatever it works on. */
typedef struct task {
    struct task *next;
    void (*run)(struct task *self);
} task;

typedef struct pool {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    task *first, *last;
    bool stopping;
    pthread_t threads[MAX_POOL_THREADS];
    int thread_count;
} pool;

/* The pool needs stopping either way. */
bool pool_start(pool *p, int threads, problem *why);

/* An urgent task goes before those that wait. */
void pool_add(pool *p, task *t, void (*run)(task *self), bool urgent);

/* Finishes the tasks first. Accepts a zeroed pool. */
void pool_stop(pool *p);

#endif

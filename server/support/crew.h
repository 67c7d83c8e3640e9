/* Threads that take tasks from a list. */
#ifndef TARN_SERVER_SUPPORT_CREW_H
#define TARN_SERVER_SUPPORT_CREW_H

#include <pthread.h>

#include "server/support/problem.h"

enum { MAX_CREW_THREADS = 8 };

/* Lies within whatever it works on. */
typedef struct task {
    struct task *next;
    void (*run)(struct task *self);
} task;

typedef struct crew {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    task *first, *last;
    bool stopping;
    pthread_t threads[MAX_CREW_THREADS];
    int thread_count;
} crew;

/* The crew needs stopping either way. */
bool crew_start(crew *p, int threads, problem *why);

/* An urgent task goes before those that wait. */
void crew_add(crew *p, task *t, void (*run)(task *self), bool urgent);

/* Finishes the tasks first. Accepts a zeroed crew. */
void crew_stop(crew *p);

#endif

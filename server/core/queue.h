/* One bounded queue for all models, and the workers that empty it.
 *
 * A run takes as many of the server's CPUs as it has threads. Workers are started as they are
 * needed, and the first that is idle is always the one woken, so that few teams of threads ever
 * exist. */
#ifndef TARN_SERVER_CORE_QUEUE_H
#define TARN_SERVER_CORE_QUEUE_H

#include "server/core/request.h"

typedef struct worker {
    struct queue *queue;
    struct worker *next;
    pthread_t thread;
    pthread_cond_t woken;
    bool is_idle;
} worker;

typedef struct queue {
    const server_config *config;
    pthread_mutex_t lock;
    request *first;
    _Atomic int depth;
    int free_cpus;
    bool hurrying, stopping;
    worker *workers;
    _Atomic int64_t awake_until_us;

    /* Drops the requests that are no longer wanted. It sleeps while none come. */
    pthread_t sweeper;
    pthread_cond_t sweeper_woken;
    bool has_sweeper, sweeper_sleeps, has_had_requests;
} queue;

/* The queue needs stopping either way. */
bool queue_start(queue *q, const server_config *config, problem *why);

/* From now on no request waits for a batch to fill. */
void queue_hurry(queue *q);

/* No request may be in flight. Accepts a zeroed queue. */
void queue_stop(queue *q);

/* Waking a thread can take longer than a small model's run. So for a moment after a request to such
 * a model, a thread should look for work again rather than sleep. This says so, and yields first.
 */
bool queue_stays_awake(const queue *q);

/* request_ran() follows, unless this fails because the queue is full. */
bool queue_add(queue *q, request *r);

#endif

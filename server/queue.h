/* One bounded queue for all models, and the workers that empty it. */
#ifndef TARN_SERVER_QUEUE_H
#define TARN_SERVER_QUEUE_H

#include "job.h"

typedef struct queue {
    const server_config *config;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    job *first;
    _Atomic int depth;
    bool hurrying, stopping;
    pthread_t *workers;
    int worker_count;
} queue;

/* The queue needs stopping either way. */
bool queue_start(queue *q, const server_config *config, problem *why);

/* From now on no job waits for a batch to fill. */
void queue_hurry(queue *q);

/* No job may be in flight. Accepts a zeroed queue. */
void queue_stop(queue *q);

/* Waits for the job to be run. Fails at once if the queue is full. */
bool queue_run(queue *q, job *j, problem *why);

#endif

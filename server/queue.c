#include "queue.h"

#include <stdlib.h>

#include "clock.h"

static bool can_join(const queue *q, const job *leader, int64_t rows, const job *j) {
    return leader->rows && j->rows && rows + j->rows <= q->config->max_batch &&
           jobs_match(leader, j);
}

/* When the job stops waiting for company. */
static int64_t due_time(const queue *q, const job *leader, int64_t now) {
    int64_t due = leader->queued_us + q->config->batch_wait_us, rows = leader->rows;
    if (!rows || q->hurrying || due <= now || q->depth == q->config->max_queue)
        return now;
    for (const job *j = leader->next; j; j = j->next)
        if (can_join(q, leader, rows, j))
            rows += j->rows;
    return rows >= q->config->max_batch ? now : due;
}

static job *take(queue *q, job **place) {
    job *j = *place;
    *place = j->next;
    j->next = NULL;
    j->state = JOB_RUNNING;
    q->depth--;
    histogram_add(&j->metrics->queue_time, now_us() - j->queued_us);
    return j;
}

static job *take_batch(queue *q, job **place) {
    job *leader = take(q, place), *last = leader;
    for (int64_t rows = leader->rows; *place;) {
        if (can_join(q, leader, rows, *place)) {
            last = last->next = take(q, place);
            rows += last->rows;
        } else {
            place = &(*place)->next;
        }
    }
    return leader;
}

/* With the lock held. NULL once the queue stops. */
static job *await_batch(queue *q) {
    while (!q->stopping) {
        int64_t now = now_us(), soonest = INT64_MAX;
        for (job **place = &q->first; *place; place = &(*place)->next) {
            int64_t due = due_time(q, *place, now);
            if (due <= now)
                return take_batch(q, place);
            soonest = due < soonest ? due : soonest;
        }
        if (q->first)
            wait_until(&q->changed, &q->lock, soonest);
        else
            pthread_cond_wait(&q->changed, &q->lock);
    }
    return NULL;
}

static void *work(void *argument) {
    queue *q = argument;
    pthread_mutex_lock(&q->lock);
    for (job *batch; (batch = await_batch(q));) {
        if (q->first) /* someone else must now watch the clock for those */
            pthread_cond_signal(&q->changed);
        pthread_mutex_unlock(&q->lock);
        jobs_run(batch);
        pthread_mutex_lock(&q->lock);
        for (job *j = batch; j; j = j->next) {
            j->state = JOB_DONE;
            pthread_cond_signal(&j->done);
        }
    }
    pthread_mutex_unlock(&q->lock);
    return NULL;
}

/* The link that points to `j`; for NULL, the queue's end. */
static job **place_of(queue *q, const job *j) {
    job **place = &q->first;
    while (*place && *place != j)
        place = &(*place)->next;
    return place;
}

static void await_job(queue *q, job *j) {
    while (j->state == JOB_WAITING && now_us() < j->deadline_us)
        wait_until(&j->done, &q->lock, j->deadline_us);
    if (j->state == JOB_WAITING) {
        *place_of(q, j) = j->next;
        q->depth--;
        problem_set(&j->failure, HTTP_TIMED_OUT, "the request ran out of time in the queue");
        return;
    }
    while (j->state != JOB_DONE)
        pthread_cond_wait(&j->done, &q->lock);
}

bool queue_run(queue *q, job *j, problem *why) {
    j->rows = q->config->max_batch > 1 ? job_rows(j) : 0;
    j->queued_us = now_us();
    pthread_cond_init(&j->done, NULL);
    pthread_mutex_lock(&q->lock);
    if (q->depth < q->config->max_queue) {
        *place_of(q, NULL) = j;
        q->depth++;
        pthread_cond_signal(&q->changed);
        await_job(q, j);
    } else {
        problem_set(&j->failure, HTTP_UNAVAILABLE, "the queue is full");
    }
    pthread_mutex_unlock(&q->lock);
    pthread_cond_destroy(&j->done);
    if (j->failure.status)
        *why = j->failure;
    return !j->failure.status;
}

bool queue_start(queue *q, const server_config *config, problem *why) {
    *q = (queue){.config = config,
                 .lock = PTHREAD_MUTEX_INITIALIZER,
                 .changed = PTHREAD_COND_INITIALIZER,
                 .workers = calloc((size_t)config->workers, sizeof *q->workers)};
    if (!q->workers)
        return no_memory(why);
    for (; q->worker_count < config->workers; q->worker_count++)
        if (pthread_create(&q->workers[q->worker_count], NULL, work, q) != 0)
            return refuse(why, HTTP_UNAVAILABLE, "cannot start %d workers", config->workers);
    return true;
}

static void announce(queue *q, bool *flag) {
    pthread_mutex_lock(&q->lock);
    *flag = true;
    pthread_cond_broadcast(&q->changed);
    pthread_mutex_unlock(&q->lock);
}

void queue_hurry(queue *q) {
    announce(q, &q->hurrying);
}

void queue_stop(queue *q) {
    if (!q->workers)
        return;
    announce(q, &q->stopping);
    for (int i = 0; i < q->worker_count; i++)
        pthread_join(q->workers[i], NULL);
    free(q->workers);
}

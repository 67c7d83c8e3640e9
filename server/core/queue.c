#include "server/core/queue.h"

#include <sched.h>
#include <stdlib.h>

#include "server/core/batch.h"
#include "server/support/clock.h"

enum { QUICK_RUN_US = 100, AWAKE_US = 400 };

bool queue_stays_awake(const queue *q) {
    return now_us() < q->awake_until_us && sched_yield() == 0;
}

static bool can_join(const request *leader, int64_t rows, const request *r) {
    return leader->inference.rows && r->inference.rows &&
           rows + r->inference.rows <= leader->version->schedule.max_batch &&
           batch_matches(leader, r);
}

static bool is_enough(const schedule *plan, int64_t rows) {
    for (size_t i = 0; i < MAX_PREFERRED && plan->preferred[i]; i++)
        if (rows == plan->preferred[i])
            return true;
    return rows >= plan->max_batch;
}

/* When the request stops waiting for company. */
static int64_t due_time(const queue *q, const request *leader, int64_t now) {
    const schedule *plan = &leader->version->schedule;
    int64_t due = leader->queued_us + plan->batch_wait_us, rows = leader->inference.rows;
    if (!rows || q->hurrying || due <= now || q->depth == q->config->max_queue)
        return now;
    for (const request *r = leader->next; r && !is_enough(plan, rows); r = r->next) {
        if (can_join(leader, rows, r)) {
            rows += r->inference.rows;
            due = sooner(due, r->queued_us + plan->batch_wait_us);
        }
    }
    return is_enough(plan, rows) ? now : due;
}

static request *take(queue *q, request **place) {
    request *r = *place;
    *place = r->next;
    r->next = NULL;
    r->queue_us = now_us() - r->queued_us;
    q->depth--;
    r->version->waiting--;
    r->version->stats->pending--;
    return r;
}

/* A short wait is not worth the question whether the client has left. */
static bool has_expired(request *r, int64_t now) {
    uint64_t waited = (uint64_t)(now - r->queued_us), asked = r->inference.timeout_us;
    uint64_t configured = (uint64_t)r->version->schedule.timeout_us;
    if ((asked && waited > asked) || (configured && waited > configured))
        problem_set(&r->failure, FAULT_TIMED_OUT, "the request's timeout expired in the queue");
    else if (waited > PATIENCE_US / 20 || now >= r->deadline_us)
        request_is_abandoned(r);
    return r->failure.status;
}

static request *take_batch(queue *q, request **place) {
    request *leader = take(q, place), *last = leader;
    for (int64_t rows = leader->inference.rows;
         *place && rows < leader->version->schedule.max_batch;) {
        if (can_join(leader, rows, *place)) {
            last = last->next = take(q, place);
            rows += last->inference.rows;
        } else {
            place = &(*place)->next;
        }
    }
    return leader;
}

/* Where the batch starts that should run now. Otherwise NULL, and when to look again. */
static request **next_due(queue *q, int64_t *soonest) {
    int64_t now = now_us();
    *soonest = INT64_MAX;
    for (request **place = &q->first; *place && q->free_cpus > 0; place = &(*place)->next) {
        const model_version *v = (*place)->version;
        if (v->running == v->schedule.instances)
            continue;
        int64_t due = due_time(q, *place, now);
        /* Narrower runs do not pass one that waits for CPUs, or it might wait for ever. */
        if (due <= now)
            return v->threads <= q->free_cpus ? place : NULL;
        *soonest = sooner(due, *soonest);
    }
    return NULL;
}

static void hand_back(request *first) {
    for (request *r = first, *next; r; r = next) {
        next = r->next;
        request_ran(r);
    }
}

static request *without_expired(request *batch) {
    int64_t now = now_us();
    for (request **place = &batch, *r; (r = *place);) {
        if (has_expired(r, now)) {
            *place = r->next;
            request_ran(r);
        } else {
            histogram_add(&r->model->metrics.queue_time, r->queue_us);
            place = &r->next;
        }
    }
    return batch;
}

static void *work(void *argument);

static bool wake_a_worker(queue *q) {
    worker **place = &q->workers;
    while (*place && !(*place)->is_idle)
        place = &(*place)->next;
    worker *w = *place;
    if (w) {
        pthread_cond_signal(&w->woken);
        return true;
    }
    if (!(w = malloc(sizeof *w)))
        return false;
    *w = (worker){q, .woken = PTHREAD_COND_INITIALIZER, .is_idle = true};
    if (pthread_create(&w->thread, NULL, work, w) == 0)
        *place = w;
    else
        free(w);
    return *place;
}

/* With the lock held, which it lets go meanwhile. */
static void run_batch(worker *w, request *batch) {
    queue *q = w->queue;
    model_version *v = version_retain(batch->version);
    w->is_idle = false;
    v->running++;
    q->free_cpus -= v->threads;
    if (q->first && q->free_cpus > 0) /* someone else must now see to those */
        wake_a_worker(q);
    pthread_mutex_unlock(&q->lock);
    if ((batch = without_expired(batch)))
        batch_run(batch);
    /* It counts as idle before any client has its answer, and so sends the next request. */
    pthread_mutex_lock(&q->lock);
    w->is_idle = true;
    v->is_quick = batch && batch->infer_us < QUICK_RUN_US;
    v->running--;
    q->free_cpus += v->threads;
    pthread_mutex_unlock(&q->lock);
    hand_back(batch);
    version_release(v);
    while (!q->depth && queue_stays_awake(q))
        continue;
    pthread_mutex_lock(&q->lock);
}

static void *work(void *argument) {
    worker *w = argument;
    queue *q = w->queue;
    pthread_mutex_lock(&q->lock);
    while (!q->stopping) {
        int64_t soonest;
        request **place = next_due(q, &soonest);
        if (place)
            run_batch(w, take_batch(q, place));
        else if (soonest < INT64_MAX)
            wait_until(&w->woken, &q->lock, soonest);
        else
            pthread_cond_wait(&w->woken, &q->lock);
    }
    pthread_mutex_unlock(&q->lock);
    return NULL;
}

static void *sweep(void *argument) {
    queue *q = argument;
    pthread_mutex_lock(&q->lock);
    while (!q->stopping) {
        q->sweeper_sleeps = !q->first && !q->has_had_requests;
        q->has_had_requests = false;
        if (q->sweeper_sleeps)
            pthread_cond_wait(&q->sweeper_woken, &q->lock);
        else
            wait_until(&q->sweeper_woken, &q->lock, now_us() + PATIENCE_US);
        request *dropped = NULL, **last = &dropped;
        int64_t now = now_us();
        for (request **place = &q->first; *place;) {
            if (has_expired(*place, now))
                last = &(*last = take(q, place))->next;
            else
                place = &(*place)->next;
        }
        if (dropped && q->first && q->free_cpus > 0)
            wake_a_worker(q);
        pthread_mutex_unlock(&q->lock);
        hand_back(dropped);
        pthread_mutex_lock(&q->lock);
    }
    pthread_mutex_unlock(&q->lock);
    return NULL;
}

/* The lowest goes first. None, which is 0, wraps round to the highest. */
static uint64_t rank_of(const request *r) {
    return (r->inference.priority ? r->inference.priority : r->version->schedule.default_priority) -
           1;
}

bool queue_add(queue *q, request *r) {
    model_version *v = r->version;
    r->queued_us = now_us();
    pthread_mutex_lock(&q->lock);
    bool has_room = q->depth < q->config->max_queue &&
                    (!v->schedule.max_waiting || v->waiting < v->schedule.max_waiting);
    if (has_room) {
        request **place = &q->first;
        while (*place && ((*place)->model != r->model || rank_of(*place) <= rank_of(r)))
            place = &(*place)->next;
        r->next = *place;
        *place = r;
        q->depth++;
        v->waiting++;
        v->stats->pending++;
        q->has_had_requests = true;
        q->awake_until_us = v->is_quick && !v->schedule.batch_wait_us && q->free_cpus > 0
                                ? r->queued_us + AWAKE_US
                                : 0;
        if (q->free_cpus > 0)
            wake_a_worker(q);
        if (q->sweeper_sleeps)
            pthread_cond_signal(&q->sweeper_woken);
    }
    pthread_mutex_unlock(&q->lock);
    return has_room || refuse(&r->failure, FAULT_UNAVAILABLE, "the queue is full");
}

bool queue_start(queue *q, const server_config *config, problem *why) {
    int64_t cpus = (int64_t)config->workers * config->session.threads;
    *q = (queue){config, PTHREAD_MUTEX_INITIALIZER, .free_cpus = (int)sooner(cpus, INT_MAX),
                 .sweeper_woken = PTHREAD_COND_INITIALIZER};
    q->has_sweeper = pthread_create(&q->sweeper, NULL, sweep, q) == 0;
    pthread_mutex_lock(&q->lock);
    bool ok = q->has_sweeper && wake_a_worker(q);
    pthread_mutex_unlock(&q->lock);
    return ok || refuse(why, FAULT_UNAVAILABLE, "cannot start a thread");
}

static void announce(queue *q, bool *flag) {
    pthread_mutex_lock(&q->lock);
    *flag = true;
    pthread_cond_signal(&q->sweeper_woken);
    for (worker *w = q->workers; w; w = w->next)
        pthread_cond_signal(&w->woken);
    pthread_mutex_unlock(&q->lock);
}

void queue_hurry(queue *q) {
    announce(q, &q->hurrying);
}

void queue_stop(queue *q) {
    if (!q->has_sweeper)
        return;
    announce(q, &q->stopping);
    pthread_join(q->sweeper, NULL);
    for (worker *w; (w = q->workers); free(w)) {
        pthread_join(w->thread, NULL);
        q->workers = w->next;
    }
}

#include "server/support/crew.h"

static void *work(void *argument) {
    crew *p = argument;
    pthread_mutex_lock(&p->lock);
    while (p->first || !p->stopping) {
        task *t = p->first;
        if (!t) {
            pthread_cond_wait(&p->changed, &p->lock);
            continue;
        }
        p->first = t->next;
        pthread_mutex_unlock(&p->lock);
        t->run(t);
        pthread_mutex_lock(&p->lock);
    }
    pthread_mutex_unlock(&p->lock);
    return NULL;
}

bool crew_start(crew *p, int threads, problem *why) {
    *p = (crew){.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    for (; p->thread_count < threads && p->thread_count < MAX_CREW_THREADS; p->thread_count++)
        if (pthread_create(&p->threads[p->thread_count], NULL, work, p) != 0)
            return refuse(why, FAULT_UNAVAILABLE, "cannot start a thread");
    return true;
}

void crew_add(crew *p, task *t, void (*run)(task *self), bool urgent) {
    pthread_mutex_lock(&p->lock);
    *t = (task){urgent ? p->first : NULL, run};
    *(urgent || !p->first ? &p->first : &p->last->next) = t;
    if (!t->next)
        p->last = t;
    pthread_cond_signal(&p->changed);
    pthread_mutex_unlock(&p->lock);
}

void crew_stop(crew *p) {
    if (!p->thread_count)
        return;
    pthread_mutex_lock(&p->lock);
    p->stopping = true;
    pthread_cond_broadcast(&p->changed);
    pthread_mutex_unlock(&p->lock);
    for (int i = 0; i < p->thread_count; i++)
        pthread_join(p->threads[i], NULL);
}

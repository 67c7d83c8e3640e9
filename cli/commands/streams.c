#include "cli/commands/streams.h"

#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "cli/support/progress.h"
#include "cli/support/report.h"
#include "cli/support/timing.h"

enum { WARM_UP_RUNS = 10, MIN_RUNS = 10, MAX_RUNS = 100000 };
static const double warm_up_ns = 0.2e9, default_total_ns = 1e9;

static bool fits_own_buffer(const tarn_value *value) {
    return value && tarn_value_kind(value) == TARN_TENSOR && tarn_value_dtype(value) != TARN_STRING;
}

/* Swaps the outputs for buffers of our own, as a program that cares for speed would pass. */
static bool own_output_buffers(model *m) {
    bool ok = true;
    for (size_t i = 0; ok && i < m->info->output_count; i++) {
        tarn_value *result = m->outputs[i].value;
        m->outputs[i].value = NULL;
        if (fits_own_buffer(result))
            ok = check(tarn_tensor_create(tarn_value_dtype(result), tarn_tensor_dims(result),
                                          tarn_tensor_rank(result), NULL, &m->outputs[i].value));
        tarn_value_free(result);
    }
    return ok;
}

static bool time_run(model *m, uint64_t *duration) {
    for (size_t i = 0; i < m->info->output_count; i++) {
        if (!fits_own_buffer(m->outputs[i].value)) {
            tarn_value_free(m->outputs[i].value);
            m->outputs[i].value = NULL;
        }
    }
    uint64_t start = now_ns();
    bool ok = model_run(m, NULL);
    *duration = now_ns() - start;
    return ok;
}

/* What the streams share. */
typedef struct race {
    timings *timings;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    int warm; /* streams that wait for the start */
    bool started;
    char *failure; /* the first */
    atomic_size_t next_run;
} race;

typedef struct stream {
    race *race;
    model model; /* shares the session and the inputs, and has outputs of its own */
    pthread_t thread;
    uint64_t latest, ended;
} stream;

static bool succeeds(race *r, bool ok) {
    if (ok)
        return true;
    pthread_mutex_lock(&r->lock);
    r->failure = r->failure ? r->failure : format("%s", last_failure());
    r->next_run = SIZE_MAX / 2;
    pthread_mutex_unlock(&r->lock);
    return false;
}

static void warm_up(stream *s) {
    bool ok = succeeds(s->race, own_output_buffers(&s->model));
    uint64_t spent = 0;
    for (int i = 0; ok && i < WARM_UP_RUNS && (double)spent < warm_up_ns; i++, spent += s->latest)
        ok = succeeds(s->race, time_run(&s->model, &s->latest));
}

static void take_runs(stream *s, bool shows_progress) {
    race *r = s->race;
    for (size_t run, shown = 0; (run = r->next_run++) < r->timings->count;) {
        succeeds(r, time_run(&s->model, &r->timings->runs[run]));
        for (; shows_progress && shown <= run; shown++)
            progress_advance();
    }
    s->ended = now_ns();
}

static void *run_stream(void *argument) {
    stream *s = argument;
    race *r = s->race;
    if (succeeds(r, time_run(&s->model, &s->latest)))
        warm_up(s);
    pthread_mutex_lock(&r->lock);
    r->warm++;
    pthread_cond_broadcast(&r->changed);
    while (!r->started)
        pthread_cond_wait(&r->changed, &r->lock);
    pthread_mutex_unlock(&r->lock);
    take_runs(s, false);
    forget_failure();
    return NULL;
}

/* The calling thread is the first stream. Returns how many there are in all. */
static int start_others(stream *streams, int count) {
    for (int i = 1; i < count; i++) {
        model *m = &streams[i].model;
        streams[i] = streams[0];
        m->given = allocate(m->info->input_count, sizeof *m->given);
        m->outputs = allocate(m->info->output_count, sizeof *m->outputs);
        for (size_t k = 0; k < m->info->output_count; k++)
            m->outputs[k].name = m->info->outputs[k]->name;
        int error = pthread_create(&streams[i].thread, NULL, run_stream, &streams[i]);
        if (!succeeds(streams->race,
                      !error || fail("cannot start stream %d: %s", i + 1, strerror(error)))) {
            free(m->given);
            free(m->outputs);
            return i;
        }
    }
    return count;
}

bool time_streams(model *m, const settings *s, timings *t) {
    if (!time_run(m, &t->first_run))
        return false;
    race r = {t, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};
    int count = s->streams ? s->streams : 1;
    stream *streams = allocate((size_t)count, sizeof *streams);
    streams[0] = (stream){&r, *m};
    count = start_others(streams, count);
    warm_up(streams);

    double affordable =
        fmin(fmax(default_total_ns / (double)(streams->latest + 1), MIN_RUNS) * count, MAX_RUNS);
    t->count = s->runs ? (size_t)s->runs : (size_t)affordable;
    t->runs = allocate(t->count, sizeof *t->runs);
    progress_start("runs", t->count);
    pthread_mutex_lock(&r.lock);
    while (r.warm < count - 1)
        pthread_cond_wait(&r.changed, &r.lock);
    r.started = true;
    pthread_cond_broadcast(&r.changed);
    uint64_t start = now_ns();
    pthread_mutex_unlock(&r.lock);
    take_runs(streams, true);
    progress_clear();

    uint64_t end = streams->ended;
    for (stream *other = streams + 1; other < streams + count; other++) {
        pthread_join(other->thread, NULL);
        end = other->ended > end ? other->ended : end;
        model_drop_outputs(&other->model);
        free(other->model.given);
        free(other->model.outputs);
    }
    free(streams);
    t->all_runs = end - start;
    sort_durations(t->runs, t->count);
    bool ok = !r.failure || fail("%s", r.failure);
    free(r.failure);
    return ok;
}

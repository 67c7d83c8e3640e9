/* The insides of tarn_session. */
#ifndef TARN_RUNTIME_SESSION_H
#define TARN_RUNTIME_SESSION_H

#include "graph/import/model.h"
#include "runtime/context.h"

/* One reading of the model, ready to run. */
typedef struct instance {
    model model;
    program_totals totals;
    program *program;      /* NULL until it is ready */
    tarn_value **defaults; /* for each input, if the model is overridable */
    context *idle;
} instance;

struct tarn_session {
    region memory;
    const char *name; /* for errors; may be NULL */
    model_source source;
    weight_cache weights;
    environment env;
    device_choice device;
    given_warnings warnings;
    int wanted_threads;
    int granted_threads;     /* to the thread that opened it */
    memory_account *account; /* NULL without a limit */
    map inputs;              /* from a name to its place in the info's array of ports */
    map outputs;
    pthread_mutex_t lock; /* guards the idle contexts, and making `overridable` */
    /* Initializers that are also inputs are folded and packed like any other weight. The first run
     * that does feed one imports the model again, with all of them as inputs. */
    instance fixed;
    instance overridable;
};

/* The calling thread's settings, while the session's own are in force. */
typedef struct caller_state {
    team team;
    memory_account *account;
} caller_state;

caller_state session_enter(const tarn_session *s, team t);

/* Restores the caller's settings, and completes the call's error, if any. */
TARN_MUST_USE tarn_status *session_leave(const tarn_session *s, caller_state caller,
                                         tarn_status *status);

TARN_MUST_USE tarn_status *session_acquire(tarn_session *s, bool overridable, instance **which,
                                           context **c);
void session_release(tarn_session *s, instance *which, context *c);

/* Copies a caller's option struct, which may be from an older or newer header, over zeros. */
TARN_MUST_USE tarn_status *read_options(const void *given, void *options, size_t size);

#endif

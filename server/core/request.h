/* A request on its way through the server. A transport reads its bytes, starts it, and gets it back
 * with a reply or a failure. No thread waits for it meanwhile: small work is done by whichever
 * thread has the request, and the rest by the service's crews and the queue's workers. */
#ifndef TARN_SERVER_CORE_REQUEST_H
#define TARN_SERVER_CORE_REQUEST_H

#include "server/core/repository.h"
#include "server/core/tensors/inference.h"

typedef struct request request;
typedef struct service service;

typedef enum action {
    ACTION_INFER,
    ACTION_LIVE,
    ACTION_READY,
    ACTION_SERVER_METADATA,
    ACTION_MODEL_READY,
    ACTION_MODEL_METADATA,
    ACTION_MODEL_CONFIG,
    ACTION_STATISTICS,
    ACTION_METRICS,
    ACTION_INDEX,
    ACTION_LOAD,
    ACTION_UNLOAD,
} action;

static inline bool changes_models(action a) {
    return a == ACTION_LOAD || a == ACTION_UNLOAD;
}

/* To these, "no" is an answer. */
static inline bool asks_readiness(action a) {
    return a == ACTION_READY || a == ACTION_MODEL_READY;
}

/* How often a request that waits or runs is asked whether it is abandoned. */
enum { PATIENCE_US = 20000 };

/* Its functions are called from any thread, one at a time. The first two record failure in the
 * request. */
typedef struct transport {
    const char *name;
    /* Reads the body. For an inference, it calls request_choose_model() and builds the tensors. */
    bool (*decode)(request *r);
    /* Writes the reply: from `answer` if there is one, and else from the inference. */
    bool (*encode)(request *r, json_t *answer);
    bool (*has_left)(request *r);
    /* The request is the transport's again. */
    void (*finish)(request *r);
} transport;

struct request {
    task task;
    service *service;
    const transport *transport;
    action action;
    char name[NAME_MAX + 1], version_name[NAME_MAX + 1]; /* "" for none */
    bool only_ready;                                     /* of the index */
    bool has_overrides;                                  /* of a load */
    bool is_hard_to_decode, is_hard_to_encode;           /* however small it is */
    int64_t start_us, deadline_us;

    account account;
    buffer body, reply;
    problem failure;

    model_entry *model;
    model_version *version;
    inference inference;
    int64_t input_us, queue_us, infer_us;

    request *next; /* in the queue, and then in its batch */
    int64_t queued_us;
};

/* `r` is zeroed, and stays where it is until request_free(). */
void request_init(request *r, service *s, const transport *t);
void request_free(request *r);

/* Also for one that has failed already, so that it is counted and logged. The transport's finish()
 * may be called before this returns. */
void request_start(request *r);

/* By `name` and `version_name`. */
bool request_choose_model(request *r);

/* Records why, if nobody wants the answer any more. It may take a system call. */
bool request_is_abandoned(request *r);

/* The queue calls this once the request has its outputs or its failure. */
void request_ran(request *r);

#endif

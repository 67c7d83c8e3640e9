/* A decoded request on its way through a worker, alone or in a batch. */
#ifndef TARN_SERVER_JOB_H
#define TARN_SERVER_JOB_H

#include <pthread.h>

#include "inference.h"
#include "metrics.h"
#include "version.h"

typedef struct job {
    model_version *version;
    model_metrics *metrics;
    inference *request;
    int64_t deadline_us;
    problem failure;

    /* the queue's */
    struct job *next; /* in the queue, and then in its batch */
    int64_t queued_us, rows;
    enum { JOB_WAITING, JOB_RUNNING, JOB_DONE } state;
    pthread_cond_t done;
} job;

/* The first dimension that its inputs share, or 0 if it cannot be batched. */
int64_t job_rows(const job *j);

/* For two jobs with rows: whether they differ only in those. */
bool jobs_match(const job *a, const job *b);

/* Gives each job of the list its outputs or its failure. */
void jobs_run(job *first);

#endif

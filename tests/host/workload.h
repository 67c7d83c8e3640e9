/* The work that every host does, through the public API. Any fault ends the process. */
#ifndef TARN_TESTS_HOST_WORKLOAD_H
#define TARN_TESTS_HOST_WORKLOAD_H

#include <tarn/tarn.h>

enum { MAX_MODELS = 16 };

/* Each folder is an ONNX test case with two data sets, from a float32 x to a float32 y. */
typedef struct workload {
    char **folders;
    int count;
    tarn_session_options options;
    tarn_run_options run_options;
    tarn_session *sessions[MAX_MODELS];
    int runs;
} workload;

void require(bool holds, const char *what);

void workload_open(workload *w);
/* Runs each session and the pooling API, and checks every element of their results. */
void workload_run(workload *w);
void workload_close(workload *w);

/* All three, on sessions of its own. */
void workload_do(const workload *w);

#endif

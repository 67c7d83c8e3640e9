/* The stages of attention for one query, in double precision. */
#ifndef TARN_BACKENDS_CPU_REFERENCE_ATTENTION_H
#define TARN_BACKENDS_CPU_REFERENCE_ATTENTION_H

#include "graph/ops/nn/attention.h"

/* One query, with room for its work. */
typedef struct query {
    const call *call;
    int64_t problem, position;
    double *scores;       /* with room for a sink after them */
    double *vector, *row; /* each as long as the longer of a key and a value */
} query;

static inline int64_t query_count(const attention_params *p) {
    return p->problems * p->queries;
}

static inline int64_t query_width(const attention_params *p) {
    return max_i64(p->stacks[0].columns.length, p->result.columns.length);
}

static inline size_t query_room(const attention_params *p) {
    return (size_t)(p->total + 1 + 2 * query_width(p));
}

query query_at(const call *c, int64_t index, double *room);
void query_score_keys(const query *q);

/* The softmax, or zeros for a lost row. */
void query_weigh_keys(const attention_params *p, double *scores, int64_t count);

/* Writes the sum of those keys' values, weighted by the scores. */
void query_mix_values(const query *q, key_range keys);

#endif

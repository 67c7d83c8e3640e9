/* How far a random node has come in its numbers. Every plan of the node points to the same one, so
 * a seed's numbers go on across shapes, threads and runs that overlap. */
#ifndef TARN_GRAPH_OPS_RANDOM_STREAM_H
#define TARN_GRAPH_OPS_RANDOM_STREAM_H

#include "graph/parser.h"

typedef struct random_stream {
    uint64_t seed;
    _Atomic uint64_t drawn;
} random_stream;

/* Leaves `*stream` NULL for a node without a seed. */
static inline tarn_status *parse_random_stream(parser *p, uint64_t seed, random_stream **stream) {
    if (!attr_present(p, "seed") && !(seed = parser_default_seed(p)))
        return NULL;
    bool is_new;
    TRY(parser_state(p, sizeof **stream, (void **)stream, &is_new));
    if (is_new)
        (*stream)->seed = seed;
    return NULL;
}

#endif

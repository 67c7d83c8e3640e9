/* GroupQueryAttention is two nodes. Engine "KeyValueCache" turns the queries and the new keys, and
 * adds those keys and their values to a cache, in which each sample has its own length. Engine
 * "Attention" then reads the cache. */
#ifndef TARN_GRAPH_OPS_CONTRIB_GROUP_QUERY_H
#define TARN_GRAPH_OPS_CONTRIB_GROUP_QUERY_H

#include "graph/op.h"

enum cache_input {
    CACHE_QUERY, /* with the new keys and values after it, unless those are given */
    CACHE_KEY,
    CACHE_VALUE,
    CACHE_PAST_KEY,
    CACHE_PAST_VALUE,
    CACHE_LAST_POSITIONS, /* each sample's tokens after this step, less one */
    CACHE_TOTAL,          /* no sample has more */
    CACHE_COS,
    CACHE_SIN,
    CACHE_POSITIONS,
    CACHE_SCORE_BIAS,   /* only to check its length */
    CACHE_QUERY_COUNTS, /* each sample's new tokens that are not padding */
};

/* Outputs 0 to 2 are the queries, the present keys and the present values. */
enum cache_output {
    CACHE_KEY_COUNTS = 3, /* these two are the inputs of engine "Attention" */
    CACHE_QUERY_STARTS,
    /* With a window, the present may have dropped rows that this step reads. These have not. */
    CACHE_ALL_KEYS,
    CACHE_ALL_VALUES,
};

typedef struct cache_params {
    int64_t q_heads, kv_heads;
    bool interleaved;
    int64_t window; /* if not 0, the cache keeps its length, and at least this many last tokens */

    int64_t batch, queries, new_keys, head_size;
    int64_t pairs;            /* that are turned in each head */
    int64_t past_rows, total; /* the past's length, and CACHE_TOTAL */
    int source[3];            /* the inputs that hold Q, K and V */
    int64_t first_column[3];  /* and where they start in a row */
} cache_params;

/* Engine "BlockMask", for SparseAttention: which keys each query may see, as [batch, heads,
 * queries, keys]. The heads take turns at some layouts, each a compressed sparse matrix of blocks.
 */
enum { BLOCK_ROW_STARTS, BLOCK_COLUMNS, BLOCK_QUERY_STARTS, BLOCK_QUERY, BLOCK_TOTAL };

typedef struct block_mask_params {
    int64_t side, heads;
} block_mask_params;

#endif

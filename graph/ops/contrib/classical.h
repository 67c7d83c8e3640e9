/* The operators of com.microsoft that skl2onnx writes. */
#ifndef TARN_GRAPH_OPS_CONTRIB_CLASSICAL_H
#define TARN_GRAPH_OPS_CONTRIB_CLASSICAL_H

#include "graph/op.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

typedef struct distance_params {
    bool takes_root;
} distance_params;

typedef struct solve_params {
    bool transposed;
} solve_params;

typedef struct hash_params {
    uint32_t seed;
    bool is_unsigned;
} hash_params;

typedef struct tokenizer_params {
    /* For pcre2_dfa_match, which finds the longest match, as ONNX Runtime does. Threads may share
     * them. Either one that matches tokens, or separators that are applied in turn. */
    pcre2_code **patterns;
    int64_t pattern_count;
    bool separates;
    bool marks_ends;
    int64_t fewest_characters;
    tarn_string padding;
} tokenizer_params;

#endif

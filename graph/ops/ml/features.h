/* The operators of ai.onnx.ml that prepare features, and those that read or make maps. */
#ifndef TARN_GRAPH_OPS_ML_FEATURES_H
#define TARN_GRAPH_OPS_ML_FEATURES_H

#include "graph/ops/ml/linear.h"
#include "graph/ops/ml/ml.h"

/* In these two, a list has one value, or one for each position of the last axis. */
typedef struct scaler_params {
    float_list offset, scale;
} scaler_params;

typedef struct imputer_params {
    tensor replacements;
    float missing_real;
    int64_t missing_integer;
} imputer_params;

/* Normalizer's params. */
typedef enum row_norm { ROW_NORM_MAX, ROW_NORM_L1, ROW_NORM_L2 } row_norm;

/* OneHotEncoder's and DictVectorizer's. */
typedef struct vocabulary_params {
    tensor words;
    map index; /* from label_key to an element of `words` */
    bool refuses_unknown;
} vocabulary_params;

/* Of what the index holds for a word; -1 for NULL. */
static inline int64_t vocabulary_position(const vocabulary_params *v, const char *word) {
    if (!word)
        return -1;
    return v->words.type == TARN_STRING
               ? (const tarn_string *)word - (const tarn_string *)v->words.data
               : (word - (const char *)v->words.data) / (int64_t)sizeof(int64_t);
}

static inline int64_t vocabulary_find(const vocabulary_params *v, tarn_string key) {
    return vocabulary_position(v, map_get(&v->index, key.data, key.size));
}

typedef struct cast_map_params {
    tarn_dtype to;
    bool by_key; /* a key is its value's position, in a row of `width` */
    int64_t width;
} cast_map_params;

/* FeatureVectorizer's params are a tensor of the inputs' widths, and ZipMap's one of its keys. */

#endif

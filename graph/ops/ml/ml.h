/* ArrayFeatureExtractor, LabelEncoder, and Binarizer, whose params are its threshold, a float. */
#ifndef TARN_GRAPH_OPS_ML_ML_H
#define TARN_GRAPH_OPS_ML_ML_H

#include "base/map.h"
#include "graph/ops/ml/scoring.h"

typedef struct label_params {
    tarn_dtype key_type;
    map labels; /* from label_key to the address of an element of `fallback`'s type */
    tensor fallback;
} label_params;

/* The bytes that stand for an element. Equal numbers, and all NaNs, give the same ones, which are
 * put in `storage`. */
tarn_string label_key(const tensor *t, int64_t offset, int64_t *storage);

/* Maps the label_key of each key to the address of its value. Of equal keys, the last holds. */
TARN_MUST_USE tarn_status *index_labels(parser *p, const tensor *keys, const tensor *values,
                                        map *index);

/* Also reads the default_* attributes. */
TARN_MUST_USE tarn_status *make_encoder(parser *p, const tensor *keys, const tensor *values,
                                        label_params *encoder);

#endif

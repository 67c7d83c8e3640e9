/* The operators of ai.onnx.ml, but for trees. Binarizer's params are its threshold, a float. */
#ifndef TARN_GRAPH_OPS_ML_ML_H
#define TARN_GRAPH_OPS_ML_ML_H

#include "base/map.h"
#include "graph/op.h"

typedef struct label_params {
    tarn_dtype key_type;
    map labels; /* from label_key to the address of an element of `fallback`'s type */
    tensor fallback;
} label_params;

/* The bytes that stand for an element. Equal numbers, and all NaNs, give the same ones, which are
 * put in `storage`. */
tarn_string label_key(const tensor *t, int64_t offset, int64_t *storage);

#endif

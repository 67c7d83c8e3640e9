/* A model's inputs and outputs as clients see them, which its configuration may alter. */
#ifndef TARN_SERVER_CORE_TENSORS_SIGNATURE_H
#define TARN_SERVER_CORE_TENSORS_SIGNATURE_H

#include <jansson.h>

#include "server/core/tensors/datatype.h"
#include "server/support/labels.h"

enum { MAX_TENSOR_RANK = 16, ANY = -1 };

/* As a pattern, it may have ANY for the rank or for a dimension. */
typedef struct dim_list {
    int rank;
    int64_t dims[MAX_TENSOR_RANK];
} dim_list;

typedef struct served_port {
    const char *name;     /* the model's own, so that names compare as pointers */
    const datatype *type; /* NULL only for an input that has a default */
    bool has_default, holds_maps;
    bool is_listed; /* in the configuration */
    dim_list outer; /* the clients' shape */
    /* If so, the model's shape is `inner`, whose free dimensions are those of `outer` in turn. */
    bool reshapes;
    dim_list inner;
    labels labels;
} served_port;

typedef struct port_list {
    served_port *items;
    size_t count;
} port_list;

typedef struct signature {
    port_list inputs, outputs;
    bool batchable;   /* the first dimension of every port is free */
    bool batched;     /* the configuration says that it counts the rows of a batch */
    int64_t max_rows; /* of a request; 0 for any */
} signature;

/* Everything that the model has. The signature needs freeing either way. */
bool signature_of(const tarn_model_info *model, signature *s, problem *why);

/* Every port must be of a kind that the protocol has. It also finds out `batchable`. */
bool signature_check(signature *s, problem *why);

void signature_free(signature *s);

/* NULL if there is none. */
served_port *port_named(const port_list *ports, tarn_string name);

/* From dimension `first` on. A shape of any rank is [-1]. */
json_t *describe_dims(const dim_list *shape, int first);

/* A shape that fits the pattern `from`, in the pattern `to`. */
dim_list reshaped(const dim_list *shape, const dim_list *from, const dim_list *to);

/* Fails for a shape that is not of the pattern. `verb` says what the model does with it. */
bool check_shape(const dim_list *shape, const dim_list *pattern, const char *verb, problem *why);

#endif

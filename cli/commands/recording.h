/* Every tensor of numbers that a model's nodes make, in a temporary file, as they would not all fit
 * in memory. */
#ifndef TARN_CLI_COMMANDS_RECORDING_H
#define TARN_CLI_COMMANDS_RECORDING_H

#include <jansson.h>
#include <stdio.h>

#include "cli/support/model.h"

typedef struct recorded_tensor {
    char *name, *node, *op;
    size_t turn; /* how many had its name before, as in a loop */
    tarn_dtype type;
    size_t rank, offset;
    int64_t *dims;
    size_t *sources, source_count; /* the places of its node's inputs */
    /* What it has been through on its way: the largest usual_rtol, and any rounding to integers. */
    double rtol;
    bool is_quantised;
    bool is_dequantised; /* by us, from the levels that an operator on integers gave */
    size_t activated;    /* the place of a Relu or Clip of it, or 0 */
} recorded_tensor;

typedef struct recording {
    recorded_tensor *tensors; /* in the order in which they were made */
    size_t count;
    json_t *places; /* from a name to the list of its places */
    /* If set, a tensor that is quantised and dequantised counts as what it has become. This leads
     * from the name of a quantised one to its original's place. */
    json_t *originals;
    json_t *scalars; /* with `originals`: the single numbers that nodes have read, by name */
    FILE *file;
    char *mapped;
    size_t size;
} recording;

/* Runs the model at `path` node by node, on the inputs of `source`. The recording needs freeing
 * even after a failure. */
bool record_model(const char *path, tarn_session_options options, const model *source,
                  bool follows_quantisation, recording *r);
void recording_free(recording *r);

/* NULL if there is none. */
const recorded_tensor *recording_find(const recording *r, const char *name, size_t turn);

/* An operator on integers clips too, under the name of what came before the Relu. If `other` has
 * such a tensor for `t`, this gives the Relu's, and else `t`. */
const recorded_tensor *recording_like(const recording *r, const recorded_tensor *t,
                                      const recording *other);

/* A value over the recording's own memory. */
bool recording_value(const recording *r, const recorded_tensor *t, tarn_value **value);

#endif

/* For dynamic operators on tensors, which have no `infer` to check their inputs. */
#ifndef TARN_BACKENDS_CPU_REFERENCE_TENSOR_INPUT_H
#define TARN_BACKENDS_CPU_REFERENCE_TENSOR_INPUT_H

#include "backends/backend.h"

/* Describes a required input. */
static inline TARN_MUST_USE tarn_status *tensor_input(const evaluation *e, int index,
                                                      const char *what, type_set types, tensor *t) {
    const tarn_value *value = e->in[index];
    REQUIRE(value->kind == TARN_TENSOR, "%s must be a tensor, not a sequence or an optional", what);
    *t = value->tensor;
    return expect_type(t, what, types);
}

#endif

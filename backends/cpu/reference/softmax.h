/* Softmax in double precision, for the operators that contain one. */
#ifndef TARN_BACKENDS_CPU_REFERENCE_SOFTMAX_H
#define TARN_BACKENDS_CPU_REFERENCE_SOFTMAX_H

#include "graph/ops/nn/softmax.h"

/* In place, on a row that is not empty. */
void reference_softmax(softmax_kind kind, double *x, int64_t length);

#endif

/* The last part of an operator with OP_FUSES. */
#ifndef TARN_BACKENDS_CPU_REFERENCE_EPILOGUE_H
#define TARN_BACKENDS_CPU_REFERENCE_EPILOGUE_H

#include "graph/op.h"

/* Adds the residual to at most NUMBER_BLOCK sums, applies the activation, and stores them in the
 * output from `offset` on. */
void reference_epilogue(const call *c, int64_t offset, double *sums, int64_t count);

#endif

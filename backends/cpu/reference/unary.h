/* The unary functions in double precision, for epilogues. */
#ifndef TARN_BACKENDS_CPU_REFERENCE_UNARY_H
#define TARN_BACKENDS_CPU_REFERENCE_UNARY_H

#include "graph/op.h"

double reference_unary(const unary *u, double x);

#endif

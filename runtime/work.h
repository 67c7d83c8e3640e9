/* How much arithmetic and memory a call takes by its definition, whatever kernel runs it. */
#ifndef TARN_RUNTIME_WORK_H
#define TARN_RUNTIME_WORK_H

#include "graph/op.h"

/* In doubles, which cannot overflow. */
typedef struct work {
    double flops, bytes;
} work;

work work_of(const call *c);

/* Of all its inputs and outputs. */
double operand_bytes(const call *c);

static inline uint64_t count_of(double amount) {
    return amount < 0x1p63 ? (uint64_t)amount : INT64_MAX;
}

#endif

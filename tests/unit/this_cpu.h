#ifndef TARN_TESTS_UNIT_THIS_CPU_H
#define TARN_TESTS_UNIT_THIS_CPU_H

#include "backends/cpu/support/cpu.h"

#include <criterion/criterion.h>

/* As TARN_MAX_ISA now leaves it. */
static inline cpu_description this_cpu(void) {
    cpu_description cpu;
    cr_assert_null(cpu_describe(&cpu));
    return cpu;
}

/* How many of the instruction sets, from the first, can run here. */
static inline int usable_isas(void) {
    int count = 0;
    while (count < ISA_COUNT && isa_runs_here((isa)count))
        count++;
    return count;
}

#endif

/* The three families of CPU kernels. */
#ifndef TARN_BACKENDS_CPU_FAMILIES_H
#define TARN_BACKENDS_CPU_FAMILIES_H

#include "backends/backend.h"
#include "backends/cpu/support/cpu.h"

/* Over all the families. A test checks it. */
enum { MOST_KERNELS_OF_AN_ENGINE = 16 };

/* Plain and obviously right: the oracles of faster kernels, and what runs the types that those
 * lack. */
extern const kernel_family reference_family;

/* No tables in a build without oneDNN. */
extern const kernel_family onednn_family;

/* Our own: those of portable/ and pool/, and simd/ as compiled for this instruction set. */
const kernel_family *native_family(isa level);

#endif

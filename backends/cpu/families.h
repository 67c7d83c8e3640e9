/* The three families of CPU kernels. */
#ifndef TARN_BACKENDS_CPU_FAMILIES_H
#define TARN_BACKENDS_CPU_FAMILIES_H

#include "backends/backend.h"

/* Plain and obviously right. */
extern const kernel_family reference_family;

/* No tables in a build without oneDNN. */
extern const kernel_family onednn_family;

/* Our own fast kernels, at the best instruction set that the CPU and TARN_MAX_ISA allow. The
 * variable is read at each call; an unknown value is an error. */
TARN_MUST_USE tarn_status *native_family(const kernel_family **family, const char **isa_name);

#endif

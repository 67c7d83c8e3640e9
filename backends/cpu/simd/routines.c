#include "backends/cpu/simd/routines.h"

const simd_routines SIMD(routines) = {VECTOR_BYTES,
                                      VECTOR_REGISTERS,
                                      SIMD(native_gemm),
                                      SIMD(unary_parallel),
                                      &SIMD(pool_routines),
                                      SIMD(rotate),
                                      SIMD(pack_weights),
                                      &SIMD(panel_width),
                                      SIMD(prepare_projection),
                                      SIMD(project),
                                      SIMD(prepare_with_multiplier)};

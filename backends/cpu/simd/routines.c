#include "backends/cpu/support/routines.h"

#include "backends/cpu/simd/product/tile.h"
#include "backends/cpu/simd/spans.h"

const simd_routines SIMD(routines) = {SIMD(native_gemm), SIMD(unary_parallel)};

#include "backends/cpu/routines.h"

#include "backends/cpu/native/simd/product/tile.h"
#include "backends/cpu/native/simd/spans.h"

const simd_routines SIMD(routines) = {SIMD(native_gemm), SIMD(unary_parallel)};

#ifndef TARN_TESTS_SHIM_CUDA_BF16_H
#define TARN_TESTS_SHIM_CUDA_BF16_H

#include "cuda_fp16.h"

using __nv_bfloat16 = shim_half<TARN_BFLOAT16>;

#endif

#include "backends/cpu/reference/epilogue.h"

#include "backends/cpu/reference/unary.h"

void reference_epilogue(const call *c, int64_t offset, double *sums, int64_t count) {
    if (tensor_present(call_residual(c))) {
        double residual[NUMBER_BLOCK];
        load_reals(tensor_strip(call_residual(c), offset, 1), residual, count);
        for (int64_t i = 0; i < count; i++)
            sums[i] += residual[i];
    }
    const unary *activation = &c->fused.activation;
    for (int64_t i = 0; activation->function != UNARY_None && i < count; i++)
        sums[i] = reference_unary(activation, sums[i]);
    store_reals(tensor_strip(&c->out[0], offset, 1), sums, count);
}

/* One row of weights is widened at a time, and sums are kept in doubles. */
#include "backends/cpu/reference/epilogue.h"
#include "backends/cpu/support/contrib_blocks.h"
#include "backends/cpu/support/scratch.h"

static tarn_status *run_block_matmul(step *s) {
    const block_matmul_params *p = s->call.params;
    const tensor *a = &s->call.in[0], *bias = call_bias(&s->call);
    block_weights w = block_weights_of(&s->call);
    int64_t depth = p->no_weights ? 0 : p->format.depth;
    float *weights = s->scratch;
    if (depth)
        TRY(check_block_groups(&w));
    for (int64_t column = 0; column < p->columns; column++) {
        if (depth)
            widen_block_row(&w, column, weights, 1);
        for (int64_t row = 0; row < p->rows; row++) {
            double sum = tensor_present(bias) ? tensor_real(bias, column) : 0;
            for (int64_t k = 0; k < depth; k++)
                sum += tensor_real(a, row * depth + k) * weights[k];
            reference_epilogue(&s->call, row * p->columns + column, &sum, 1);
        }
    }
    return NULL;
}

static tarn_status *prepare_block_matmul(prepare_context *context, step *s) {
    (void)context;
    size_t at_start;
    s->unaligned_inputs = UINT32_MAX;
    s->run = run_block_matmul;
    return scratch_reserve(s, 1, ((const block_matmul_params *)s->call.params)->format.depth,
                           sizeof(float), &at_start);
}

const kernel reference_block_matmul_kernels[] = {{"block_matmul", prepare_block_matmul}, {0}};

/* Which operators and types the GPU takes. */
#include "backends/cuda/kernels.h"

#define TYPES_MAPPED (TYPES_FLOAT | TYPE(BOOL))
#define TYPES_MOVED (TYPES_REAL | TYPE(COMPLEX64))

typedef struct cuda_kernel {
    const char *engine;
    cuda_preparer *prepare;
    type_set types; /* of every tensor but the value_inputs */
    bool takes_empty_inputs;
} cuda_kernel;

static const cuda_kernel kernels[] = {
    {"pool", cuda_prepare_pool, TYPES_FLOAT | TYPES_BYTE | TYPE(INT64), true},
    {"MaxUnpool", cuda_prepare_unpool, TYPES_FLOAT | TYPE(INT64), true},
    {"reduce", cuda_prepare_reduce, TYPES_FLOAT},
    {"unary", cuda_prepare_unary, TYPES_MAPPED},
    {"broadcast", cuda_prepare_broadcast, TYPES_MAPPED},
    {"Clip", cuda_prepare_clip, TYPES_FLOAT},
    {"Where", cuda_prepare_where, TYPES_MAPPED},
    {"BatchNormalization", cuda_prepare_batch_norm, TYPES_FLOAT},
    {"cast", cuda_prepare_cast, TYPES_MAPPED},
    {"softmax", cuda_prepare_softmax, TYPES_FLOAT},
    {"view", cuda_prepare_view, TYPES_MOVED},
    {"Concat", cuda_prepare_concat, TYPES_MOVED, true},
    {"Split", cuda_prepare_split, TYPES_MOVED},
    {"Pad", cuda_prepare_pad, TYPES_MOVED, true},
    {"Conv", cuda_prepare_conv, TYPES_FLOAT},
    {"matmul", cuda_prepare_matmul, TYPES_FLOAT},
};

static tarn_status *check_tensors(const cuda_kernel *k, const call *c) {
    for (int i = 0; i < c->inputs + c->outputs; i++) {
        bool input = i < c->inputs;
        const tensor *t = input ? &c->in[i] : &c->out[i - c->inputs];
        if (!tensor_present(t) || (input && !cuda_reads_input(c->op, i)))
            continue;
        DECLINE_IF(!dtype_in(t->type, k->types), "the CUDA kernel does not take %s",
                   tarn_dtype_name(t->type));
        DECLINE_IF(input && !tensor_count(t) && !k->takes_empty_inputs,
                   "the CUDA kernel does not take an empty input");
    }
    return NULL;
}

type_set cuda_kernel_types(const op_def *op) {
    for (const cuda_kernel *k = kernels; k < kernels + COUNT_OF(kernels); k++) {
        if (op_has_engine(op, k->engine))
            return k->types;
    }
    return 0;
}

tarn_status *cuda_prepare(cuda_lane *lane, region *memory, step *s) {
    for (const cuda_kernel *k = kernels; k < kernels + COUNT_OF(kernels); k++) {
        if (op_has_engine(s->call.op, k->engine)) {
            TRY(check_tensors(k, &s->call));
            s->lane = lane;
            s->detail = k->engine;
            return k->prepare(memory, s);
        }
    }
    return fail(TARN_UNSUPPORTED, "it has no CUDA kernel");
}

int choose_team(int64_t work, int64_t outputs) {
    /* About as many threads as the largest GPUs hold at once. */
    enum { FULL_GPU = 1 << 18, LOADS_PER_THREAD = 4 };
    if (work >= BLOCK * (outputs * WARP < FULL_GPU ? 1 : 16))
        return BLOCK;
    int team = 1;
    while (team < WARP && team * LOADS_PER_THREAD < work)
        team *= 2;
    return team;
}

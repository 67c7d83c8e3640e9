/* Which operators and types the GPU takes. */
#include "backends/cuda/kernels.h"

#define TYPES_MAPPED (TYPES_NUMBER | TYPE(BOOL))
#define TYPES_ORDERED (TYPES_MAPPED & ~TYPE(UINT64)) /* those that compare rightly as int64 */
#define TYPES_MOVED (TYPES_REAL | TYPE(COMPLEX64))

enum { EMPTY_INPUTS = 1, ANY_LAYOUT = 2 /* as KERNEL_PICKS_LAYOUTS */ };

typedef struct cuda_kernel {
    const char *engine;
    cuda_preparer *prepare;
    type_set types; /* of every tensor that is on the device */
    unsigned takes;
} cuda_kernel;

static const cuda_kernel kernels[] = {
    {"pool", cuda_prepare_pool, TYPES_FLOAT | TYPES_BYTE | TYPE(INT64), EMPTY_INPUTS | ANY_LAYOUT},
    {"MaxUnpool", cuda_prepare_unpool, TYPES_FLOAT | TYPE(INT64), EMPTY_INPUTS},
    {"reduce", cuda_prepare_reduce, TYPES_ORDERED, ANY_LAYOUT},
    {"arg_extreme", cuda_prepare_arg_extreme, TYPES_ORDERED, ANY_LAYOUT},
    {"cumulative", cuda_prepare_cumulative, TYPES_NUMBER},
    {"unary", cuda_prepare_unary, TYPES_MAPPED, ANY_LAYOUT},
    {"broadcast", cuda_prepare_broadcast, TYPES_MAPPED, ANY_LAYOUT},
    {"gated", cuda_prepare_gated, TYPES_FLOAT, ANY_LAYOUT},
    {"Clip", cuda_prepare_clip, TYPES_ORDERED, ANY_LAYOUT},
    {"Where", cuda_prepare_where, TYPES_MAPPED, ANY_LAYOUT},
    {"BatchNormalization", cuda_prepare_batch_norm, TYPES_FLOAT, ANY_LAYOUT},
    {"cast", cuda_prepare_cast, TYPES_MAPPED, ANY_LAYOUT},
    {"ConstantOfShape", cuda_prepare_fill, TYPES_MAPPED},
    {"Range", cuda_prepare_range, TYPES_MAPPED},
    {"TokenPositions", cuda_prepare_positions, TYPE(INT64)},
    {"KeyMask", cuda_prepare_key_mask, TYPE(INT32) | TYPE(FLOAT32)},
    {"softmax", cuda_prepare_softmax, TYPES_FLOAT},
    {"normalize", cuda_prepare_normalize, TYPES_FLOAT},
    {"Attention", cuda_prepare_attention, TYPES_MAPPED, EMPTY_INPUTS},
    {"KeyValueCache", cuda_prepare_cache, TYPES_FLOAT | TYPES_INDEX, EMPTY_INPUTS},
    {"RotaryEmbedding", cuda_prepare_rotary, TYPES_FLOAT | TYPE(INT64)},
    {"rotate_halves", cuda_prepare_rotate_halves, TYPES_FLOAT},
    {"view", cuda_prepare_view, TYPES_MOVED, ANY_LAYOUT},
    {"Concat", cuda_prepare_concat, TYPES_MOVED, EMPTY_INPUTS | ANY_LAYOUT},
    {"Split", cuda_prepare_split, TYPES_MOVED, ANY_LAYOUT},
    {"Pad", cuda_prepare_pad, TYPES_MOVED, EMPTY_INPUTS | ANY_LAYOUT},
    {"Trilu", cuda_prepare_triangle, TYPES_MOVED},
    {"Gather", cuda_prepare_gather, TYPES_MOVED},
    {"GatherElements", cuda_prepare_gather_elements, TYPES_MOVED},
    {"GatherND", cuda_prepare_gather_tuples, TYPES_MOVED},
    {"Resize", cuda_prepare_resize, TYPES_FLOAT, ANY_LAYOUT},
    {"Conv", cuda_prepare_conv, TYPES_FLOAT, ANY_LAYOUT},
    {"ConvTranspose", cuda_prepare_conv_transpose, TYPES_FLOAT, ANY_LAYOUT},
    {"matmul", cuda_prepare_matmul, TYPES_FLOAT},
};

static tarn_status *check_tensors(const cuda_kernel *k, const call *c) {
    for (int i = 0; i < c->inputs + c->outputs; i++) {
        bool input = i < c->inputs;
        const tensor *t = input ? &c->in[i] : &c->out[i - c->inputs];
        if (!tensor_present(t) || (input && !device_reads_input(c->op, i)))
            continue;
        DECLINE_IF(!dtype_in(t->type, k->types), "the CUDA kernel does not take %s",
                   tarn_dtype_name(t->type));
        DECLINE_IF(input && !tensor_count(t) && !(k->takes & EMPTY_INPUTS),
                   "the CUDA kernel does not take an empty input");
    }
    return NULL;
}

static const cuda_kernel *find_kernel(const op_def *op) {
    for (const cuda_kernel *k = kernels; k < kernels + COUNT_OF(kernels); k++) {
        if (op_has_engine(op, k->engine))
            return k;
    }
    return NULL;
}

type_set cuda_kernel_types(const op_def *op) {
    const cuda_kernel *k = find_kernel(op);
    return k ? k->types : 0;
}

tarn_status *cuda_prepare(const prepare_context *context, step *s) {
    const cuda_kernel *k = find_kernel(s->call.op);
    DECLINE_IF(!k, "it has no CUDA kernel");
    TRY(check_tensors(k, &s->call));
    if (!(k->takes & ANY_LAYOUT))
        step_use_layout(s, LAYOUT_PLAIN);
    s->detail = k->engine;
    return k->prepare(context, s);
}

tarn_status *check_library_limits(const call *c) {
    DECLINE_IF(c->in[0].type == TARN_BFLOAT16 && cuda.capability < 80,
               "bfloat16 products need compute capability 8.0");
    DECLINE_IF(tensor_count(&c->in[0]) > INT32_MAX || tensor_count(&c->in[1]) > INT32_MAX ||
                   tensor_count(&c->out[0]) > INT32_MAX,
               "a tensor has 2^31 elements or more");
    return NULL;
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

/* Conv and ConvTranspose for cuDNN, followed by our own epilogue. */
#include "backends/cuda/kernels.h"
#include "graph/ops/nn/conv.h"

typedef struct convolution {
    conv_job job;
    /* cuDNN pads both ends alike. Otherwise the input is padded into the start of the scratch. */
    pad_job padding;
    size_t padded_bytes;
    map_job epilogue;
} convolution;

static tarn_status *run_conv(step *s) {
    convolution *conv = s->state;
    conv->job.x = conv->padding.x = s->call.in[0].data;
    if (conv->padded_bytes) {
        conv->job.x = conv->padding.y = s->scratch;
        TRY(LAUNCH(s, pad, &conv->padding));
    }
    conv->job.w = s->call.in[1].data;
    conv->job.y = s->call.out[0].data;
    conv->job.workspace =
        conv->job.workspace_bytes ? (char *)s->scratch + conv->padded_bytes : NULL;
    TRY(LAUNCH(s, conv, &conv->job));
    return run_epilogue(s, &conv->epilogue, false);
}

static bool pads_alike(const window *w) {
    for (const window_axis *a = w->axes; a < w->axes + w->rank; a++) {
        if (a->pad_begin < 0 ||
            floor_div(a->in + 2 * a->pad_begin - window_extent(a), a->stride) + 1 != a->out)
            return false;
    }
    return true;
}

/* Replaces `x` with what it is once padded. */
static tarn_status *plan_padding(convolution *conv, const window *w, tensor *x) {
    tensor padded = *x;
    pad_axis axes[MAX_RANK] = {0};
    bool overflow = false;
    int64_t count = 1;
    for (int a = 0; a < x->shape.rank; a++) {
        axes[a].kept = x->shape.dims[a];
        if (a >= 2) {
            axes[a].before = w->axes[a - 2].pad_begin;
            padded.shape.dims[a] += w->axes[a - 2].pad_begin + w->axes[a - 2].pad_end;
        }
        count = checked_mul(count, padded.shape.dims[a], &overflow);
    }
    DECLINE_IF(overflow || count > INT32_MAX, "the padded input has 2^31 elements or more");
    describe_padding(x, &padded, axes, &conv->padding);
    conv->padded_bytes = (size_t)round_up((int64_t)tensor_bytes(&padded), DEVICE_ALIGNMENT);
    *x = padded;
    return NULL;
}

/* A single spatial axis gains a second, of length 1. */
static conv_operand describe_operand(tensor t) {
    if (t.shape.rank == 3)
        t.shape.dims[t.shape.rank++] = 1;
    conv_operand described;
    memcpy(described.dims, t.shape.dims, sizeof described.dims);
    tensor_strides(&t, described.strides);
    return described;
}

static tarn_status *describe_window(const window *w, bool padded, conv_problem *problem) {
    problem->rank = w->rank < 2 ? 4 : w->rank + 2;
    for (int a = 0; a < problem->rank - 2; a++) {
        window_axis axis = a < w->rank ? w->axes[a] : window_identity(1);
        DECLINE_IF(axis.in + 2 * axis.pad_begin > INT32_MAX || axis.stride > INT32_MAX ||
                       axis.dilation > INT32_MAX,
                   "the window is too large for cuDNN");
        problem->pads[a] = padded ? 0 : axis.pad_begin;
        problem->strides[a] = axis.stride;
        problem->dilations[a] = axis.dilation;
    }
    return NULL;
}

static tarn_status *prepare_either(const prepare_context *context, step *s, bool transposed) {
    call *c = &s->call;
    const window *w = &((const conv_params *)c->params)->window;
    DECLINE_IF(w->rank > CONV_RANK - 2, "cuDNN takes at most 3 spatial axes");
    DECLINE_IF(transposed && !pads_alike(w),
               "cuDNN crops both ends of a transposed convolution alike");
    TRY(check_library_limits(c));
    conv_problem problem = {c->in[0].type, .transposed = transposed, .tf32 = s->lane->queue->tf32,
                            .direct = context->no_winograd};
    /* Tensor cores read channels-last, and float32 uses them only as TF32. */
    bool on_tensor_cores =
        dtype_in(problem.type, TYPES_HALF) || (problem.type == TARN_FLOAT32 && problem.tf32);
    c->in[0].layout = c->in[1].layout = c->out[0].layout =
        on_tensor_cores ? LAYOUT_CHANNELS_LAST : LAYOUT_PLAIN;
    convolution *conv;
    NEW_JOB(context, s, conv, run_conv);
    tensor x = c->in[0];
    if (!pads_alike(w))
        TRY(plan_padding(conv, w, &x));
    TRY(describe_window(w, conv->padded_bytes, &problem));
    problem.x = describe_operand(x);
    problem.w = describe_operand(c->in[1]);
    problem.y = describe_operand(c->out[0]);
    cuda_result planned = cuda.module->plan_conv(s->lane->queue->stream, &problem, &conv->job);
    TRY(region_defer(context->memory, cuda.module->free_conv, conv->job.plan));
    TRY(cuda_status(s->lane, planned));

    shape per_channel = {w->rank + 1, {c->out[0].shape.dims[1], 1, 1, 1}};
    prepare_epilogue(c, &per_channel, 1, &conv->epilogue);
    s->scratch_bytes = conv->padded_bytes + conv->job.workspace_bytes;
    s->detail = "cudnn";
    return NULL;
}

tarn_status *cuda_prepare_conv(const prepare_context *context, step *s) {
    return prepare_either(context, s, false);
}

tarn_status *cuda_prepare_conv_transpose(const prepare_context *context, step *s) {
    return prepare_either(context, s, true);
}

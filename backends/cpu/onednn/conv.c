#include "graph/ops/nn/conv.h"

#include "backends/cpu/onednn/layer.h"
#include "backends/cpu/support/work.h"

#include <string.h>

static tarn_status *run_conv(step *s) {
    const layer *l = s->state;
    operands o;
    TRY(layer_start(s, l, &o));
    TRY(primitive_run(&l->main, o));
    layer_finish(s, l);
    return NULL;
}

/* oneDNN gives the groups an axis of their own. */
static shape weight_shape(const call *c) {
    int64_t groups = ((const conv_params *)c->params)->groups;
    shape s = c->in[1].shape;
    if (groups > 1) {
        memmove(s.dims + 1, s.dims, (size_t)s.rank++ * sizeof s.dims[0]);
        s.dims[0] = groups;
        s.dims[1] /= groups;
    }
    return s;
}

static tarn_status *create(const prepare_context *context, const call *c, const onednn_window *w,
                           layout l, primitive *p) {
    region *r = context->memory;
    shape filters = weight_shape(c);
    dnnl_memory_desc_t source, weights, bias = NULL, target;
    dnnl_primitive_attr_t attributes;
    TRY(onednn_image_format(r, &c->in[0], l, &source));
    TRY(onednn_image_format(r, &c->out[0], l, &target));
    TRY(onednn_format(r, TARN_FLOAT32, &filters, NULL, &weights));
    if (tensor_present(call_bias(c)))
        TRY(onednn_format(r, TARN_FLOAT32, &call_bias(c)->shape, (dnnl_dims_t){1}, &bias));
    onednn_epilogue e = {1, tensor_present(call_residual(c)), context->rounds_to_bfloat16};
    TRY(onednn_attributes(r, &e, &attributes));
    return primitive_create(r, p,
                            dnnl_convolution_forward_primitive_desc_create(
                                &p->choice, onednn_engine(), dnnl_forward_inference,
                                dnnl_convolution_direct, source, weights, bias, target, w->strides,
                                w->gaps, w->pads_before, w->pads_after, attributes));
}

static tarn_status *prepare_conv(prepare_context *context, step *s) {
    call *c = &s->call;
    const conv_params *params = c->params;
    if (c->in[0].type != TARN_FLOAT32 || tensor_bytes(&c->in[1]) > INT32_MAX)
        return declined();
    onednn_window w;
    TRY(onednn_window_from(params->window.axes, params->window.rank, &w));
    layer *l;
    NEW(context->memory, l, 1);
    layout chosen = LAYOUT_CHANNELS_LAST;
    tarn_status *status = create(context, c, &w, chosen, &l->main);
    if (status && tarn_status_code(status) == TARN_UNSUPPORTED) {
        tarn_status_free(status);
        chosen = LAYOUT_PLAIN;
        status = create(context, c, &w, chosen, &l->main);
    }
    TRY(status);

    shape filters = weight_shape(c);
    int64_t strides[MAX_RANK] = {0};
    tensor_strides(&(tensor){.shape = filters}, strides);
    dnnl_memory_desc_t given;
    TRY(onednn_format(context->memory, TARN_FLOAT32, &filters, strides, &given));
    TRY(layer_prepare(context, s, l, given));
    step_use_layout(s, chosen);
    c->in[1].layout = LAYOUT_PLAIN;
    s->state = l;
    s->run = run_conv;
    return NULL;
}

const kernel onednn_conv_kernels[] = {
    {"Conv", prepare_conv, KERNEL_PICKS_LAYOUTS, .cost = conv_work},
    {0},
};

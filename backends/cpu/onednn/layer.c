#include "backends/cpu/onednn/layer.h"

#include "backends/cpu/support/blocked.h"
#include "base/parallel.h"

#include <string.h>

static tarn_status *query(const_dnnl_memory_desc_t format, dnnl_query_t what, void *result) {
    return onednn_check(dnnl_memory_desc_query(format, what, result));
}

/* oneDNN lists the blocks of all axes together, outermost first. */
static tarn_status *describe_axis(const_dnnl_memory_desc_t packed, int axis, blocked_axis *a) {
    int blocks, levels = 1;
    const dnnl_dims_t *sizes, *axes, *strides, *padded;
    TRY(query(packed, dnnl_query_inner_nblks_s32, &blocks));
    TRY(query(packed, dnnl_query_inner_blks, &sizes));
    TRY(query(packed, dnnl_query_inner_idxs, &axes));
    TRY(query(packed, dnnl_query_strides, &strides));
    TRY(query(packed, dnnl_query_padded_dims, &padded));
    for (int b = 0; b < blocks; b++)
        levels += (*axes)[b] == axis && (*sizes)[b] > 1;
    if (levels > BLOCKED_LEVELS)
        return declined();
    int64_t unit = 1, stride = 1;
    for (int b = blocks - 1; b >= 0; stride *= (*sizes)[b--]) {
        if ((*axes)[b] == axis && (*sizes)[b] > 1) {
            a->levels[--levels] = (struct blocked_level){unit, stride};
            unit *= (*sizes)[b];
        }
    }
    a->levels[0] = (struct blocked_level){unit, (*strides)[axis]};
    return (*padded)[axis] == round_up(a->length, unit) ? NULL : declined();
}

static tarn_status *describe(const_dnnl_memory_desc_t given, const_dnnl_memory_desc_t packed,
                             blocked_form *form) {
    int rank;
    dnnl_format_kind_t kind;
    const dnnl_dims_t *dims, *strides;
    TRY(query(packed, dnnl_query_format_kind, &kind));
    TRY(query(given, dnnl_query_ndims_s32, &rank));
    TRY(query(given, dnnl_query_dims, &dims));
    TRY(query(given, dnnl_query_strides, &strides));
    if (kind != dnnl_blocked || rank > BLOCKED_AXES)
        return declined();
    *form = (blocked_form){sizeof(float), (int64_t)dnnl_memory_desc_get_size(packed), rank};
    for (int a = 0; a < rank; a++) {
        form->axes[a] = (blocked_axis){(*dims)[a], (*strides)[a]};
        TRY(describe_axis(packed, a, &form->axes[a]));
    }
    return NULL;
}

tarn_status *layer_prepare(prepare_context *context, step *s, layer *l,
                           const_dnnl_memory_desc_t given) {
    const tensor *weights = &s->call.in[1];
    const_dnnl_memory_desc_t wanted =
        dnnl_primitive_desc_query_md(l->main.choice, dnnl_query_weights_md, 0);
    s->scratch_bytes = l->main.scratch_bytes;
    if (!dnnl_memory_desc_equal(given, wanted)) {
        if (weights->constancy != VARIABLE) {
            blocked_form form;
            TRY(describe(given, wanted, &form));
            TRY(blocked_pack_constant(context, weights, &form, &l->packed));
            s->packed_inputs = INPUT(1);
        } else {
            TRY(primitive_create_reorder(context->memory, &l->reorder, given, wanted));
            s->scratch_bytes += l->reorder.scratch_bytes + dnnl_memory_desc_get_size(wanted);
        }
    }
    s->in_place_inputs = call_residual_input(&s->call);
    l->simd = context->cpu->simd;
    s->detail = l->main.name;
    return NULL;
}

static void copy_residual(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const call *c = context;
    memcpy(tensor_at(&c->out[0], begin), tensor_at(call_residual(c), begin),
           (size_t)(end - begin) * sizeof(float));
}

tarn_status *layer_start(const step *s, const layer *l, operands *o) {
    const tensor *in = s->call.in, *out = &s->call.out[0], *residual = call_residual(&s->call);
    *o = (operands){in[0].data, l->packed ? l->packed : in[1].data, call_bias(&s->call)->data,
                    out->data, s->scratch};
    if (tensor_present(residual) && residual->data != out->data)
        parallel_for(tensor_count(out), 1, copy_residual, (void *)&s->call);
    if (!l->reorder.handle)
        return NULL;
    char *scratch = (char *)s->scratch + l->main.scratch_bytes;
    operands copy = {in[1].data, .target = scratch + l->reorder.scratch_bytes, .scratch = scratch};
    o->weights = copy.target;
    return primitive_run(&l->reorder, copy);
}

void layer_finish(const step *s, const layer *l) {
    const unary *activation = &s->call.fused.activation;
    const tensor *out = &s->call.out[0];
    if (activation->function != UNARY_None)
        l->simd->unary(activation, out->data, out->data, tensor_count(out));
}

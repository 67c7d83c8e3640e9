#include "backends/cpu/onednn/layer.h"

#include "base/parallel.h"

#include <string.h>

/* A format as plain numbers, for the key of packed weights. */
typedef struct format_key {
    dnnl_dims_t dims, padded_dims, strides, blocks, block_axes;
} format_key;

static tarn_status *copy_dims(const_dnnl_memory_desc_t format, dnnl_query_t length,
                              dnnl_query_t what, dnnl_dims_t to) {
    int count;
    const dnnl_dims_t *from;
    TRY(onednn_check(dnnl_memory_desc_query(format, length, &count)));
    TRY(onednn_check(dnnl_memory_desc_query(format, what, &from)));
    memcpy(to, *from, (size_t)count * sizeof(dnnl_dim_t));
    return NULL;
}

static tarn_status *describe(const_dnnl_memory_desc_t f, format_key *key) {
    TRY(copy_dims(f, dnnl_query_ndims_s32, dnnl_query_dims, key->dims));
    TRY(copy_dims(f, dnnl_query_ndims_s32, dnnl_query_padded_dims, key->padded_dims));
    TRY(copy_dims(f, dnnl_query_ndims_s32, dnnl_query_strides, key->strides));
    TRY(copy_dims(f, dnnl_query_inner_nblks_s32, dnnl_query_inner_blks, key->blocks));
    return copy_dims(f, dnnl_query_inner_nblks_s32, dnnl_query_inner_idxs, key->block_axes);
}

typedef struct conversion {
    const_dnnl_memory_desc_t from, to;
} conversion;

static tarn_status *reorder_once(region *r, const packing *p, void *target) {
    const conversion *c = p->context;
    primitive reorder;
    TRY(primitive_create_reorder(r, &reorder, c->from, c->to));
    operands o = {.source = p->source->data, .target = target};
    /* Generated code loads from any address. Compiled code may rely on a float's alignment. */
    if (!tensor_aligned(p->source) && !strstr(reorder.name, "jit") &&
        !strstr(reorder.name, "brg")) {
        void *copy;
        TRY(region_buffer(r, tensor_bytes(p->source), &copy));
        o.source = memcpy(copy, p->source->data, tensor_bytes(p->source));
    }
    TRY(region_buffer(r, reorder.scratch_bytes, &o.scratch));
    return primitive_run(&reorder, o);
}

static tarn_status *pack(const packing *p, void *target) {
    region temporary = {0};
    tarn_status *status = reorder_once(&temporary, p, target);
    region_free(&temporary);
    return status;
}

static tarn_status *pack_weights(prepare_context *context, const tensor *weights, conversion c,
                                 void **packed) {
    struct {
        char packer[8];
        format_key from, to;
    } key = {"onednn"};
    TRY(describe(c.from, &key.from));
    TRY(describe(c.to, &key.to));
    packing p = {weights, &key, sizeof key, dnnl_memory_desc_get_size(c.to), pack, &c};
    return weights_pack(context->weights, context->memory, &p, packed);
}

tarn_status *layer_prepare(prepare_context *context, step *s, layer *l,
                           const_dnnl_memory_desc_t given) {
    const tensor *weights = &s->call.in[1];
    const_dnnl_memory_desc_t wanted =
        dnnl_primitive_desc_query_md(l->main.choice, dnnl_query_weights_md, 0);
    s->scratch_bytes = l->main.scratch_bytes;
    if (!dnnl_memory_desc_equal(given, wanted)) {
        if (weights->constancy != VARIABLE) {
            TRY(pack_weights(context, weights, (conversion){given, wanted}, &l->packed));
            s->unaligned_inputs = INPUT(1);
        } else {
            TRY(primitive_create_reorder(context->memory, &l->reorder, given, wanted));
            s->scratch_bytes += l->reorder.scratch_bytes + dnnl_memory_desc_get_size(wanted);
        }
    }
    if (tensor_present(&s->call.in[RESIDUAL_INPUT]))
        s->in_place_inputs = INPUT(RESIDUAL_INPUT);
    s->detail = l->main.name;
    return NULL;
}

static void copy_residual(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const call *c = context;
    memcpy(tensor_at(&c->out[0], begin), tensor_at(&c->in[RESIDUAL_INPUT], begin),
           (size_t)(end - begin) * sizeof(float));
}

tarn_status *layer_start(const step *s, const layer *l, operands *o) {
    const tensor *in = s->call.in, *out = &s->call.out[0];
    *o = (operands){in[0].data, l->packed ? l->packed : in[1].data, in[BIAS_INPUT].data, out->data,
                    s->scratch};
    if (tensor_present(&in[RESIDUAL_INPUT]) && in[RESIDUAL_INPUT].data != out->data)
        parallel_for(tensor_count(out), 1, copy_residual, (void *)&s->call);
    if (!l->reorder.handle)
        return NULL;
    char *scratch = (char *)s->scratch + l->main.scratch_bytes;
    operands copy = {in[1].data, .target = scratch + l->reorder.scratch_bytes, .scratch = scratch};
    o->weights = copy.target;
    return primitive_run(&l->reorder, copy);
}

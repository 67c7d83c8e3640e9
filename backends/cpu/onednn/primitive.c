#include "backends/cpu/onednn/primitive.h"

#include "base/team.h"

#include <dnnl_debug.h>
#include <string.h>

tarn_status *onednn_check(dnnl_status_t status) {
    return status == dnnl_success         ? NULL
           : status == dnnl_out_of_memory ? out_of_memory()
                                          : declined();
}

static dnnl_engine_t engine;

/* Plans hold their own primitives, so oneDNN's cache only has to serve layers that repeat. At its
 * default size it grows by each new shape's code for a thousand shapes. A size that the host
 * program or the environment chose stays. */
static void shrink_primitive_cache(void) {
    enum { DEFAULT_CAPACITY = 1024, CAPACITY = 128 };
    int capacity = 0;
    if (dnnl_get_primitive_cache_capacity(&capacity) == dnnl_success &&
        capacity == DEFAULT_CAPACITY)
        dnnl_set_primitive_cache_capacity(CAPACITY);
}

static void create_engine(void) {
    shrink_primitive_cache();
    if (dnnl_engine_create(&engine, dnnl_cpu, 0) != dnnl_success)
        engine = NULL;
}

dnnl_engine_t onednn_engine(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_engine);
    return engine;
}

static void destroy_format(void *format) {
    dnnl_memory_desc_destroy(format);
}

static tarn_status *make_format(region *r, tarn_dtype type, const shape *s, const int64_t *strides,
                                dnnl_format_tag_t tag, dnnl_memory_desc_t *format) {
    dnnl_data_type_t element = type == TARN_FLOAT32 ? dnnl_f32
                               : type == TARN_INT8  ? dnnl_s8
                               : type == TARN_UINT8 ? dnnl_u8
                               : type == TARN_INT32 ? dnnl_s32
                                                    : dnnl_data_type_undef;
    if (element == dnnl_data_type_undef)
        return declined();
    for (int a = 0; a < s->rank; a++) {
        if (s->dims[a] == 0 || s->dims[a] > INT32_MAX)
            return declined();
    }
    TRY(onednn_check(
        strides ? dnnl_memory_desc_create_with_strides(format, s->rank, s->dims, element, strides)
                : dnnl_memory_desc_create_with_tag(format, s->rank, s->dims, element, tag)));
    return region_defer(r, destroy_format, *format);
}

tarn_status *onednn_format(region *r, tarn_dtype type, const shape *s, const int64_t *strides,
                           dnnl_memory_desc_t *format) {
    return make_format(r, type, s, strides, dnnl_format_tag_any, format);
}

tarn_status *onednn_tagged_format(region *r, tarn_dtype type, const shape *s, dnnl_format_tag_t tag,
                                  dnnl_memory_desc_t *format) {
    return make_format(r, type, s, NULL, tag, format);
}

tarn_status *onednn_image_format(region *r, const tensor *t, layout l, dnnl_memory_desc_t *format) {
    if (shape_span(&t->shape, 1, t->shape.rank) > INT32_MAX / (int64_t)tarn_dtype_size(t->type))
        return declined();
    int64_t strides[MAX_RANK] = {0};
    tensor_strides(&(tensor){.shape = t->shape, .layout = l}, strides);
    return onednn_format(r, t->type, &t->shape, strides, format);
}

tarn_status *onednn_window_from(const window_axis *axes, int count, onednn_window *w) {
    enum { LARGEST = 1 << 16 };
    if (count < 1 || count > ONEDNN_SPATIAL_AXES)
        return declined();
    *w = (onednn_window){0};
    for (int i = 0; i < count; i++) {
        const window_axis *a = &axes[i];
        w->kernel[i] = a->kernel;
        w->strides[i] = a->stride;
        w->gaps[i] = a->kernel > 1 ? a->dilation - 1 : 0;
        w->pads_before[i] = a->pad_begin;
        w->pads_after[i] = max_i64(window_reach(a), 0);
        if (max_i64(window_extent(a), a->stride) > LARGEST ||
            max_i64(a->pad_begin, w->pads_after[i]) > LARGEST)
            return declined();
    }
    return NULL;
}

static dnnl_status_t set_epilogue(dnnl_primitive_attr_t attributes, const onednn_epilogue *e) {
    dnnl_post_ops_t steps = NULL;
    dnnl_status_t status = dnnl_post_ops_create(&steps);
    if (!status && e->scale != 1)
        status = dnnl_post_ops_append_eltwise(steps, dnnl_eltwise_linear, e->scale, 0);
    if (!status && e->accumulates)
        status = dnnl_post_ops_append_sum(steps, 1, 0, dnnl_data_type_undef);
    if (!status)
        status = dnnl_primitive_attr_set_post_ops(attributes, steps);
    if (!status && e->in_bfloat16)
        status = dnnl_primitive_attr_set_fpmath_mode(attributes, dnnl_fpmath_mode_bf16);
    dnnl_post_ops_destroy(steps);
    return status;
}

static void destroy_attributes(void *attributes) {
    dnnl_primitive_attr_destroy(attributes);
}

tarn_status *onednn_attributes(region *r, const onednn_epilogue *e,
                               dnnl_primitive_attr_t *attributes) {
    TRY(onednn_check(dnnl_primitive_attr_create(attributes)));
    TRY(region_defer(r, destroy_attributes, *attributes));
    TRY(onednn_check(
        dnnl_primitive_attr_set_scratchpad_mode(*attributes, dnnl_scratchpad_mode_user)));
    return e ? onednn_check(set_epilogue(*attributes, e)) : NULL;
}

/* In the order of `operands`. */
static const int arguments[OPERAND_COUNT] = {DNNL_ARG_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_BIAS,
                                             DNNL_ARG_DST, DNNL_ARG_SCRATCHPAD};

static void destroy_primitive(void *object) {
    primitive *p = object;
    for (int i = 0; i < OPERAND_COUNT; i++)
        dnnl_memory_destroy(p->memories[i]);
    dnnl_stream_destroy(p->stream);
    dnnl_primitive_destroy(p->handle);
    dnnl_primitive_desc_destroy(p->choice);
}

/* Hands the handles to the region, through a copy of `p`, which may be reused or go away. */
static tarn_status *own(region *r, primitive *p, tarn_status *status) {
    primitive *kept = status ? NULL : region_alloc(r, 1, sizeof *kept);
    if (!kept) {
        destroy_primitive(p);
        return status ? status : out_of_memory();
    }
    *kept = *p;
    return region_defer(r, destroy_primitive, kept);
}

static tarn_status *instantiate(primitive *p, bool allow_reference) {
    *p = (primitive){.choice = p->choice};
    TRY(onednn_check(dnnl_primitive_desc_query(p->choice, dnnl_query_impl_info_str, 0, &p->name)));
    if (!allow_reference && strstr(p->name, "ref"))
        return declined();
    TRY(onednn_check(dnnl_primitive_create(&p->handle, p->choice)));
    TRY(onednn_check(dnnl_stream_create(&p->stream, onednn_engine(), dnnl_stream_default_flags)));
    for (int i = 0; i < OPERAND_COUNT; i++) {
        const_dnnl_memory_desc_t format =
            dnnl_primitive_desc_query_md(p->choice, dnnl_query_exec_arg_md, arguments[i]);
        size_t bytes = format ? dnnl_memory_desc_get_size(format) : 0;
        if (arguments[i] == DNNL_ARG_SCRATCHPAD)
            p->scratch_bytes = (size_t)round_up((int64_t)bytes, MEMORY_ALIGNMENT);
        if (bytes)
            TRY(onednn_check(
                dnnl_memory_create(&p->memories[i], format, onednn_engine(), DNNL_MEMORY_NONE)));
    }
    return NULL;
}

tarn_status *primitive_create(region *r, primitive *p, dnnl_status_t chosen) {
    TRY(onednn_check(chosen));
    return own(r, p, instantiate(p, p->allows_reference));
}

tarn_status *primitive_create_reorder(region *r, primitive *p, const_dnnl_memory_desc_t from,
                                      const_dnnl_memory_desc_t to) {
    dnnl_primitive_attr_t attributes;
    TRY(onednn_attributes(r, NULL, &attributes));
    TRY(onednn_check(dnnl_reorder_primitive_desc_create(&p->choice, from, onednn_engine(), to,
                                                        onednn_engine(), attributes)));
    return own(r, p, instantiate(p, true));
}

tarn_status *primitive_run(const primitive *p, operands o) {
    const void *data[OPERAND_COUNT] = {o.source, o.weights, o.bias, o.target, o.scratch};
    dnnl_exec_arg_t bound[OPERAND_COUNT];
    int count = 0;
    dnnl_status_t status = dnnl_success;
    for (int i = 0; i < OPERAND_COUNT && !status; i++) {
        if (!p->memories[i])
            continue;
        status = dnnl_memory_set_data_handle(p->memories[i], (void *)data[i]);
        bound[count++] = (dnnl_exec_arg_t){arguments[i], p->memories[i]};
    }
    openmp_settings host = foreign_call_begin();
    if (!status)
        status = dnnl_primitive_execute(p->handle, p->stream, count, bound);
    if (!status)
        status = dnnl_stream_wait(p->stream);
    foreign_call_end(host);
    if (status == dnnl_out_of_memory)
        return out_of_memory();
    return status ? fail(TARN_INTERNAL_ERROR, "oneDNN's %s failed: %s", p->name,
                         dnnl_status2str(status))
                  : NULL;
}

/* oneDNN's pooling primitive, called directly on plain-layout buffers. */
#include <dnnl.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

/* Mirrored by bench/runtimes/onednn.py. */
typedef struct pool_spec {
    int64_t axes, average, count_pads, is_uint8;
    dnnl_dims_t input, output, kernel, strides, gaps, pads_before, pads_after;
} pool_spec;

typedef struct pool {
    dnnl_engine_t engine;
    dnnl_stream_t stream;
    dnnl_memory_desc_t layouts[2];
    dnnl_exec_arg_t arguments[2];
    dnnl_primitive_desc_t choice;
    dnnl_primitive_t primitive;
} pool;

void pool_free(pool *p) {
    dnnl_primitive_destroy(p->primitive);
    dnnl_primitive_desc_destroy(p->choice);
    for (int i = 0; i < 2; i++) {
        dnnl_memory_destroy(p->arguments[i].memory);
        dnnl_memory_desc_destroy(p->layouts[i]);
    }
    dnnl_stream_destroy(p->stream);
    dnnl_engine_destroy(p->engine);
    free(p);
}

static bool bind(pool *p, int index, const pool_spec *spec, const dnnl_dims_t dims, void *data) {
    dnnl_data_type_t type = spec->is_uint8 ? dnnl_u8 : dnnl_f32;
    dnnl_memory_desc_t *layout = &p->layouts[index];
    p->arguments[index].arg = index == 0 ? DNNL_ARG_SRC : DNNL_ARG_DST;
    dnnl_format_tag_t plain[] = {dnnl_ncw, dnnl_nchw, dnnl_ncdhw};
    return !dnnl_memory_desc_create_with_tag(layout, 2 + (int)spec->axes, dims, type,
                                             plain[spec->axes - 1]) &&
           !dnnl_memory_create(&p->arguments[index].memory, *layout, p->engine, data);
}

/* For one to three spatial axes. NULL if oneDNN declines. */
pool *pool_create(const pool_spec *spec, void *input, void *output) {
    dnnl_alg_kind_t algorithm = dnnl_pooling_max;
    if (spec->average)
        algorithm =
            spec->count_pads ? dnnl_pooling_avg_include_padding : dnnl_pooling_avg_exclude_padding;
    pool *p = calloc(1, sizeof *p);
    if (!p)
        return NULL;
    if (dnnl_engine_create(&p->engine, dnnl_cpu, 0) ||
        dnnl_stream_create(&p->stream, p->engine, dnnl_stream_default_flags) ||
        !bind(p, 0, spec, spec->input, input) || !bind(p, 1, spec, spec->output, output) ||
        dnnl_pooling_forward_primitive_desc_create(
            &p->choice, p->engine, dnnl_forward_inference, algorithm, p->layouts[0], p->layouts[1],
            spec->strides, spec->kernel, spec->gaps, spec->pads_before, spec->pads_after, NULL) ||
        dnnl_primitive_create(&p->primitive, p->choice)) {
        pool_free(p);
        return NULL;
    }
    return p;
}

/* Zero on success. */
int pool_run(const pool *p) {
    return dnnl_primitive_execute(p->primitive, p->stream, 2, p->arguments) ||
           dnnl_stream_wait(p->stream);
}

const dnnl_version_t *pool_version(void) {
    return dnnl_version();
}

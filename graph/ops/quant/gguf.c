#include "graph/ops/quant/gguf.h"

#include "graph/parser.h"

#include <string.h>

static tarn_status *find_format(const char *name, gguf_params *p) {
    static const struct {
        const char *name;
        int elements, bytes;
    } formats[] = {
#define FORMAT(name, elements, bytes) {"gguf:" #name, elements, bytes},
        GGUF_FORMATS(FORMAT)};
    for (p->format = 0; p->format < (int)COUNT_OF(formats); p->format++) {
        if (!strcmp(name, formats[p->format].name)) {
            p->block_elements = formats[p->format].elements;
            p->block_bytes = formats[p->format].bytes;
            return NULL;
        }
    }
    return fail(TARN_UNSUPPORTED, "format \"%s\" is unknown", name);
}

static tarn_status *parse_gguf(parser *p, void *params) {
    gguf_params *g = params;
    attr_require(p, "format");
    attr_require(p, "shape");
    const char *format = attr_string(p, "format", "");
    small_list dims = attr_list(p, "shape");
    g->type = attr_dtype(p, "output_dtype", TARN_FLOAT32);
    TRY(find_format(format, g));
    TRY(expect_type(&(tensor){g->type}, "output_dtype", TYPES_FLOAT));
    TRY(shape_from(dims.values, (size_t)dims.count, &g->shape));
    REQUIRE(dims.count && dims.values[dims.count - 1] % g->block_elements == 0,
            "shape is %s; its last axis must be a multiple of %s's %" PRId64 " elements",
            shape_format(&g->shape).text, format, g->block_elements);
    return NULL;
}

static tarn_status *infer_gguf(call *c) {
    const gguf_params *p = c->params;
    c->out[0].type = p->type;
    c->out[0].shape = p->shape;
    int64_t bytes = shape_count(&p->shape) / p->block_elements * p->block_bytes;
    return expect_shape(&c->in[0], "the packed input", &(shape){1, {bytes}});
}

const op_def gguf_ops[] = {
    {"DequantizePacked", 29, 1, 1, TYPE(UINT8), infer_gguf, PARAMS(parse_gguf, gguf_params)},
    {0},
};

#include "graph/ops/ml/ml.h"

#include "graph/parser.h"

#include <math.h>
#include <stdio.h>

#define TYPES_LABEL (TYPES_FEATURE | TYPE(INT16) | TYPE(STRING))

static tarn_status *infer_extractor(call *c) {
    shape *out = &c->out[0].shape;
    TRY(expect_rank(&c->in[0], "the input", 1, MAX_RANK));
    TRY(expect_type(&c->in[1], "the indices", TYPE(INT64)));
    /* ONNX's reference and ONNX Runtime turn a vector into one row. */
    if (out->rank == 1)
        *out = (shape){2, {1}};
    out->dims[out->rank - 1] = tensor_count(&c->in[1]);
    return NULL;
}

static tarn_status *parse_binarizer(parser *p, void *threshold) {
    *(float *)threshold = attr_float(p, "threshold", 0);
    return NULL;
}

tarn_string label_key(const tensor *t, int64_t offset, int64_t *storage) {
    if (t->type == TARN_STRING) {
        tarn_string text = ((const tarn_string *)t->data)[offset];
        return text.size ? text : (tarn_string){"", 0};
    }
    if (t->type == TARN_INT64) {
        memcpy(storage, (const char *)t->data + offset * (int64_t)sizeof *storage, sizeof *storage);
    } else if (dtype_is_float(t->type)) {
        double x = tensor_real(t, offset);
        x = isnan(x) ? NAN : x == 0 ? 0 : x;
        memcpy(storage, &x, sizeof x);
    } else {
        *storage = tensor_integer(t, offset);
    }
    return (tarn_string){(const char *)storage, sizeof *storage};
}

/* Keys and values each have an attribute for every type. */
static tarn_status *parse_labels(parser *p, const char *role, tensor *labels) {
    static const char *const forms[] = {"strings", "int64s", "floats", "tensor"};
    int given = 0;
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        char name[32];
        snprintf(name, sizeof name, "%s_%s", role, forms[i]);
        tensor t = attr_tensor(p, name, TYPES_LABEL);
        if (tensor_present(&t)) {
            *labels = t;
            given++;
        }
    }
    REQUIRE(given == 1, "it has %d %s_* attributes; expected 1", given, role);
    return NULL;
}

static tarn_status *parse_fallback(parser *p, tarn_dtype type, tensor *fallback) {
    const char *text = attr_string(p, "default_string", "_Unused");
    int64_t integer = attr_int(p, "default_int64", -1);
    float real = attr_float(p, "default_float", -0.0f);
    *fallback = attr_tensor(p, "default_tensor", (type_set)1 << type);
    if (tensor_present(fallback))
        return expect_scalar(fallback, "default_tensor");
    tarn_string *storage; /* the largest of the types */
    NEW(parser_region(p), storage, 1);
    *fallback = (tensor){.type = type, .data = storage};
    if (type == TARN_STRING)
        *storage = (tarn_string){text, strlen(text)};
    else if (dtype_is_float(type))
        store_real(type, storage, 0, real);
    else
        store_integer(type, storage, 0, integer);
    return NULL;
}

tarn_status *index_labels(parser *p, const tensor *keys, const tensor *values, map *index) {
    int64_t *storage;
    NEW(parser_region(p), storage, (size_t)tensor_count(keys));
    for (int64_t i = 0; i < tensor_count(keys); i++) {
        tarn_string key = label_key(keys, i, &storage[i]);
        TRY(map_put(parser_region(p), index, key.data, key.size, tensor_at(values, i)));
    }
    return NULL;
}

tarn_status *make_encoder(parser *p, const tensor *keys, const tensor *values,
                          label_params *encoder) {
    TRY(expect_vector(values, "the list of values", tensor_count(keys)));
    encoder->key_type = keys->type;
    TRY(index_labels(p, keys, values, &encoder->labels));
    return parse_fallback(p, values->type, &encoder->fallback);
}

static tarn_status *parse_encoder(parser *p, void *params) {
    tensor keys = {0}, values = {0};
    TRY(parse_labels(p, "keys", &keys));
    TRY(parse_labels(p, "values", &values));
    return make_encoder(p, &keys, &values, params);
}

static tarn_status *infer_encoder(call *c) {
    const label_params *p = c->params;
    c->out[0].type = p->fallback.type;
    return expect_type(&c->in[0], "the input", (type_set)1 << p->key_type);
}

const op_def ml_ops[] = {
    {"ArrayFeatureExtractor", 1, 2, 2, TYPES_FEATURE | TYPE(STRING), infer_extractor, ML},
    {"Binarizer", 1, 1, 1, TYPES_FEATURE, infer_same, PARAMS(parse_binarizer, float), ML},
    {"LabelEncoder", 2, 1, 1, TYPES_LABEL, infer_encoder, PARAMS(parse_encoder, label_params), ML},
    {0},
};

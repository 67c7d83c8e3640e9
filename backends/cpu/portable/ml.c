#include "graph/ops/ml/ml.h"

#include "backends/backend.h"

static tarn_status *run_extractor(step *s) {
    const tensor *x = &s->call.in[0], *y = &s->call.out[0];
    const int64_t *indices = s->call.in[1].data;
    int64_t features = x->shape.dims[x->shape.rank - 1], count = tensor_count(&s->call.in[1]);
    for (int64_t i = 0; i < tensor_count(y); i++) {
        int64_t index = indices[i % count];
        if (index < -features || index >= features)
            return fail(TARN_INVALID_ARGUMENT,
                        "index %" PRId64 " is out of range for %" PRId64 " features", index,
                        features);
        index += index < 0 ? features : 0; /* as skl2onnx writes for radius neighbours */
        memcpy(tensor_at(y, i), tensor_at(x, i / count * features + index),
               tarn_dtype_size(x->type));
    }
    return NULL;
}

static tarn_status *run_binarizer(step *s) {
    const tensor *x = &s->call.in[0], *y = &s->call.out[0];
    for (int64_t i = 0; i < tensor_count(x); i++)
        store_integer(y->type, y->data, i, tensor_real(x, i) > *(float *)s->call.params);
    return NULL;
}

static tarn_status *run_encoder(step *s) {
    const label_params *p = s->call.params;
    const tensor *y = &s->call.out[0];
    for (int64_t i = 0; i < tensor_count(y); i++) {
        int64_t storage;
        tarn_string key = label_key(&s->call.in[0], i, &storage);
        const void *label = map_get(&p->labels, key.data, key.size);
        memcpy(tensor_at(y, i), label ? label : p->fallback.data, tarn_dtype_size(y->type));
    }
    return NULL;
}

const kernel portable_ml_kernels[] = {
    {"ArrayFeatureExtractor", .run = run_extractor},
    {"Binarizer", .run = run_binarizer},
    {"LabelEncoder", .run = run_encoder},
    {0},
};

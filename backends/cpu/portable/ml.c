#include "graph/ops/ml/ml.h"

#include "backends/backend.h"
#include "backends/cpu/support/copy.h"
#include "backends/cpu/support/indices.h"
#include "backends/cpu/support/small_keys.h"
#include "base/parallel.h"

/* A negative index counts from the end, as skl2onnx writes for radius neighbours. */
static tarn_status *run_extractor(step *s) {
    const tensor *x = &s->call.in[0], *indices = &s->call.in[1];
    int last = x->shape.rank - 1;
    int64_t features = x->shape.dims[last];
    for (int64_t i = 0, count = tensor_count(indices); i < count; i++) {
        int64_t index = index_value(indices, i);
        if (index < -features || index >= features)
            return fail(TARN_INVALID_ARGUMENT,
                        "index %" PRId64 " is out of range for %" PRId64 " features", index,
                        features);
    }
    gather_along(x, last, indices, s->call.out[0].data);
    return NULL;
}

static void binarize(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const call *c = context;
    double threshold = *(const float *)c->params, x[NUMBER_BLOCK];
    for (int64_t at = begin; at < end; at += NUMBER_BLOCK) {
        int64_t count = min_i64(NUMBER_BLOCK, end - at);
        load_reals(tensor_strip(c->in, at, 1), x, count);
#pragma omp simd
        for (int64_t i = 0; i < count; i++)
            x[i] = x[i] > threshold ? 1 : 0;
        store_reals(tensor_strip(c->out, at, 1), x, count);
    }
}

static tarn_status *run_binarizer(step *s) {
    parallel_for(tensor_count(s->call.in), 2, binarize, &s->call);
    return NULL;
}

static void encode(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const step *s = context;
    const label_params *p = s->call.params;
    size_t size = tarn_dtype_size(s->call.out[0].type);
    for (int64_t i = begin; i < end; i++) {
        const void *choices[] = {p->fallback.data, find_label(s, &p->labels, i)};
        copy_bytes((char *)s->call.out[0].data + (size_t)i * size, choices[choices[1] != NULL],
                   size);
    }
}

static tarn_status *run_encoder(step *s) {
    parallel_for(tensor_count(s->call.out), 16, encode, s);
    return NULL;
}

static tarn_status *prepare_encoder(prepare_context *context, step *s) {
    return tabulate_small_keys(context, s, &((const label_params *)s->call.params)->labels);
}

const kernel portable_ml_kernels[] = {
    {"ArrayFeatureExtractor", .run = run_extractor},
    {"Binarizer", .run = run_binarizer},
    {"LabelEncoder", prepare_encoder, .run = run_encoder},
    {0},
};

#include "backends/backend.h"
#include "backends/cpu/support/small_keys.h"
#include "graph/ops/ml/features.h"

#include <math.h>

/* A tree may follow, and split on the last bit. So all but float64 is scaled in float32 steps, as
 * in ONNX Runtime. */
static tarn_status *run_scaler(step *s) {
    const scaler_params *p = s->call.params;
    const tensor *x = &s->call.in[0];
    const float *offset = p->offset.values, *scale = p->scale.values, *from = x->data;
    float *y = s->call.out[0].data;
    int64_t count = tensor_count(x), period = p->scale.count;
    if (x->type == TARN_FLOAT64) {
        for (int64_t first = 0; first < count; first += period) {
#pragma omp simd
            for (int64_t i = 0; i < period; i++)
                y[first + i] =
                    (float)((((const double *)x->data)[first + i] - offset[i]) * scale[i]);
        }
        return NULL;
    }
    if (x->type != TARN_FLOAT32) {
        convert_numbers(tensor_strip(x, 0, 1), tensor_strip(s->call.out, 0, 1), count,
                        (cast_rules){0});
        from = y;
    }
    for (int64_t first = 0; first < count; first += period) {
#pragma omp simd
        for (int64_t i = 0; i < period; i++)
            y[first + i] = (from[first + i] - offset[i]) * scale[i];
    }
    return NULL;
}

static void impute_floats(const imputer_params *p, const float *x, float *y, int64_t count) {
    const float *replacements = p->replacements.data, missing = p->missing_real;
    int by_nan = isnan(missing) != 0;
    if (tensor_count(&p->replacements) == 1) {
        float only = *replacements;
#pragma omp simd
        for (int64_t i = 0; i < count; i++)
            y[i] = (x[i] == missing) | (by_nan & (isnan(x[i]) != 0)) ? only : x[i];
        return;
    }
#pragma omp simd
    for (int64_t i = 0; i < count; i++) {
        float own = x[i], other = replacements[i];
        y[i] = (own == missing) | (by_nan & (isnan(own) != 0)) ? other : own;
    }
}

static tarn_status *run_imputer(step *s) {
    const imputer_params *p = s->call.params;
    const tensor *x = &s->call.in[0], *y = &s->call.out[0];
    int64_t count = tensor_count(x), period = tensor_count(&p->replacements);
    bool real = dtype_is_float(x->type);
    if (x->type == TARN_FLOAT32 && tensor_aligned(&p->replacements)) {
        for (int64_t first = 0, length = period == 1 ? count : period; first < count;
             first += length)
            impute_floats(p, (const float *)x->data + first, (float *)y->data + first, length);
        return NULL;
    }
    memcpy(y->data, x->data, tensor_bytes(x));
    for (int64_t first = 0; first < count; first += NUMBER_BLOCK) {
        double values[NUMBER_BLOCK];
        int64_t length = min_i64(NUMBER_BLOCK, count - first);
        load_reals(tensor_strip(x, first, 1), values, length);
        for (int64_t i = 0; i < length; i++) {
            bool missing = !real ? tensor_integer(x, first + i) == p->missing_integer
                           : isnan(p->missing_real) ? isnan(values[i])
                                                    : values[i] == p->missing_real;
            if (missing)
                convert_numbers(tensor_strip(&p->replacements, (first + i) % period, 1),
                                tensor_strip(y, first + i, 1), 1, (cast_rules){0});
        }
    }
    return NULL;
}

/* As in ONNX Runtime, MAX is the highest value, not the largest magnitude. */
static double norm_of(row_norm norm, const float *row, int64_t count) {
    double total = norm == ROW_NORM_MAX ? -INFINITY : 0;
    for (int64_t i = 0; i < count; i++) {
        double x = row[i];
        total = norm == ROW_NORM_MAX  ? (x > total ? x : total)
                : norm == ROW_NORM_L1 ? total + fabs(x)
                                      : total + x * x;
    }
    return norm == ROW_NORM_L2 ? sqrt(total) : total;
}

static tarn_status *run_normalizer(step *s) {
    const tensor *x = &s->call.in[0], *y = &s->call.out[0];
    int64_t count = tensor_count(x), width = feature_count(x);
    convert_numbers(tensor_strip(x, 0, 1), tensor_strip(y, 0, 1), count, (cast_rules){0});
    for (float *row = y->data; row < (float *)y->data + count; row += width) {
        double norm = norm_of(*(const row_norm *)s->call.params, row, width);
        for (int64_t i = 0; norm != 0 && i < width; i++)
            row[i] = (float)(row[i] / norm);
    }
    return NULL;
}

/* A number's fraction is dropped. NaN, and what int64 cannot hold, is in no category. */
static int64_t category_of(const step *s, int64_t i) {
    const vocabulary_params *p = s->call.params;
    const tensor *x = s->call.in;
    if (!dtype_is_float(x->type))
        return vocabulary_position(p, find_label(s, &p->index, i));
    double real = tensor_real(x, i);
    if (!(fabs(real) < 0x1p63))
        return -1;
    int64_t whole = (int64_t)real;
    return vocabulary_find(p, (tarn_string){(const char *)&whole, sizeof whole});
}

static tarn_status *run_one_hot(step *s) {
    const vocabulary_params *p = s->call.params;
    const tensor *x = &s->call.in[0];
    float *y = memset(s->call.out[0].data, 0, tensor_bytes(&s->call.out[0]));
    for (int64_t i = 0, count = tensor_count(x), width = tensor_count(&p->words); i < count; i++) {
        int64_t category = category_of(s, i);
        if (category >= 0)
            y[i * width + category] = 1;
        else if (p->refuses_unknown)
            return fail(TARN_INVALID_ARGUMENT, "element %" PRId64 " is in no known category", i);
    }
    return NULL;
}

static tarn_status *prepare_one_hot(prepare_context *context, step *s) {
    return tabulate_small_keys(context, s, &((const vocabulary_params *)s->call.params)->index);
}

/* Each input's rows are cut, or filled with zeros, to its stated width. */
static tarn_status *run_joiner(step *s) {
    const tensor *y = &s->call.out[0];
    int64_t rows = y->shape.dims[0], column = 0;
    memset(y->data, 0, tensor_bytes(y));
    for (int i = 0; i < s->call.inputs; i++) {
        const tensor *x = &s->call.in[i];
        int64_t given = tensor_count(x) / rows, width = tensor_integer(s->call.params, i);
        for (int64_t row = 0; row < rows; row++)
            convert_numbers(tensor_strip(x, row * given, 1),
                            tensor_strip(y, row * y->shape.dims[1] + column, 1),
                            min_i64(given, width), (cast_rules){0});
        column += width;
    }
    return NULL;
}

const kernel portable_ml_feature_kernels[] = {
    {"Scaler", .run = run_scaler},
    {"Imputer", .run = run_imputer},
    {"Normalizer", .run = run_normalizer},
    {"OneHotEncoder", prepare_one_hot, .run = run_one_hot},
    {"FeatureVectorizer", .run = run_joiner},
    {0},
};

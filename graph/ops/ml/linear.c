#include "graph/ops/ml/linear.h"

#include "graph/parser.h"

tarn_status *parse_floats(parser *p, const char *name, float_list *result) {
    tensor t = attr_tensor(p, name, TYPE(FLOAT32));
    REQUIRE(tensor_present(&t) ? tensor_aligned(&t) : true, "%s must be a list of floats", name);
    *result = (float_list){t.data, tensor_present(&t) ? tensor_count(&t) : 0};
    return NULL;
}

/* The length of each of a matrix's `rows`. */
static tarn_status *row_length(const float_list *matrix, const char *name, int64_t rows,
                               int64_t *length) {
    REQUIRE(rows > 0 && matrix->count && matrix->count % rows == 0,
            "%s has %" PRId64 " values, which do not make %" PRId64 " rows", name, matrix->count,
            rows);
    *length = matrix->count / rows;
    return NULL;
}

static tarn_status *expect_count(const float_list *l, const char *name, int64_t count) {
    REQUIRE(l->count == count, "%s has %" PRId64 " values; expected %" PRId64, name, l->count,
            count);
    return NULL;
}

static tarn_status *infer_model(call *c, const scoring *s, int64_t features) {
    TRY(infer_scores(c, s));
    REQUIRE(feature_count(&c->in[0]) == features,
            "the input has %" PRId64 " features; the model has %" PRId64, feature_count(&c->in[0]),
            features);
    return NULL;
}

/* ---- Linear models ---- */

static tarn_status *parse_weights(parser *p, linear_params *m) {
    TRY(parse_floats(p, "coefficients", &m->coefficients));
    if (m->intercepts.count)
        TRY(expect_count(&m->intercepts, "intercepts", m->scoring.count));
    return row_length(&m->coefficients, "coefficients", m->scoring.count, &m->features);
}

static tarn_status *parse_linear_regressor(parser *p, void *params) {
    linear_params *m = params;
    m->scoring.count = attr_int(p, "targets", 1);
    m->scoring.transform = transform_for_targets(parse_transform(p), m->scoring.count);
    TRY(parse_floats(p, "intercepts", &m->intercepts));
    return parse_weights(p, m);
}

static tarn_status *parse_linear_classifier(parser *p, void *params) {
    linear_params *m = params;
    scoring *s = &m->scoring;
    attr_present(p, "multi_class"); /* how it was trained */
    s->transform = parse_transform(p);
    TRY(parse_either(p, "classlabels_ints", "classlabels_strings", &s->labels));
    TRY(parse_floats(p, "intercepts", &m->intercepts));
    s->count = tensor_count(&s->labels);
    if (s->count == 2 && m->intercepts.count == 1) {
        s->by_threshold = true;
        scoring_pair(s, PAIR_COMPLEMENT);
    }
    return parse_weights(p, m);
}

static tarn_status *infer_linear(call *c) {
    const linear_params *m = c->params;
    return infer_model(c, &m->scoring, m->features);
}

/* ---- Support vector machines ---- */

/* Without support vectors, the coefficients are `direct_rows` of a linear model. */
static tarn_status *parse_svm(parser *p, svm_params *m, int64_t direct_rows) {
    float_list shape_of_kernel;
    m->kernel = (svm_kernel)attr_choice(p, "kernel_type", "LINEAR|POLY|RBF|SIGMOID");
    TRY(parse_floats(p, "kernel_params", &shape_of_kernel));
    if (shape_of_kernel.count) {
        TRY(expect_count(&shape_of_kernel, "kernel_params", 3));
        m->gamma = shape_of_kernel.values[0];
        m->coef0 = shape_of_kernel.values[1];
        m->degree = shape_of_kernel.values[2];
    }
    TRY(parse_floats(p, "support_vectors", &m->vectors));
    TRY(parse_floats(p, "coefficients", &m->coefficients));
    TRY(parse_floats(p, "rho", &m->rho));
    REQUIRE(m->rho.count, "attribute rho is required, but missing");
    if (m->vector_count)
        return row_length(&m->vectors, "support_vectors", m->vector_count, &m->features);
    m->form = SVM_DIRECT;
    m->kernel = SVM_LINEAR;
    m->vectors = m->coefficients;
    m->vector_count = direct_rows;
    return row_length(&m->vectors, "coefficients", direct_rows, &m->features);
}

static tarn_status *parse_svm_regressor(parser *p, void *params) {
    svm_params *m = params;
    m->scoring.count = 1;
    (void)parse_transform(p); /* ONNX Runtime applies none */
    m->sign_only = attr_int(p, "one_class", 0);
    m->vector_count = attr_int(p, "n_supports", 0);
    m->form = SVM_WEIGHTED;
    TRY(parse_svm(p, m, 1));
    return m->form == SVM_DIRECT ? NULL
                                 : expect_count(&m->coefficients, "coefficients", m->vector_count);
}

static tarn_status *parse_class_starts(parser *p, svm_params *m, int64_t classes) {
    tensor sizes = attr_tensor(p, "vectors_per_class", TYPE(INT64));
    if (!tensor_present(&sizes) || !tensor_count(&sizes))
        return NULL;
    TRY(expect_vector(&sizes, "vectors_per_class", classes));
    NEW(parser_region(p), m->class_starts, (size_t)classes + 1);
    for (int64_t i = 0; i < classes; i++) {
        TRY(expect_below(tensor_integer(&sizes, i), "vectors_per_class", INT32_MAX));
        m->class_starts[i + 1] = m->vector_count += tensor_integer(&sizes, i);
    }
    return NULL;
}

static tarn_status *parse_svm_classifier(parser *p, void *params) {
    svm_params *m = params;
    scoring *s = &m->scoring;
    s->transform = parse_transform(p);
    TRY(parse_either(p, "classlabels_ints", "classlabels_strings", &s->labels));
    int64_t classes = s->count = tensor_count(&s->labels), length;
    TRY(expect_below(classes, "the number of classes", INT32_MAX));
    TRY(parse_class_starts(p, m, classes));
    TRY(parse_floats(p, "prob_a", &m->prob_a));
    TRY(parse_floats(p, "prob_b", &m->prob_b));
    m->form = SVM_PAIRS;
    TRY(parse_svm(p, m, classes));
    if (m->form == SVM_DIRECT)
        return NULL;
    int64_t pairs = classes * (classes - 1) / 2;
    TRY(row_length(&m->coefficients, "coefficients", classes - 1, &length));
    REQUIRE(length == m->vector_count,
            "coefficients has rows of %" PRId64 ", for %" PRId64 " vectors", length,
            m->vector_count);
    TRY(expect_count(&m->rho, "rho", pairs));
    TRY(expect_count(&m->prob_b, "prob_b", m->prob_a.count));
    if (m->prob_a.count)
        return expect_count(&m->prob_a, "prob_a", pairs);
    s->count = pairs;
    if (pairs == 1)
        scoring_pair(s, s->transform ? PAIR_COMPLEMENT : PAIR_NEGATIVE);
    return NULL;
}

static tarn_status *infer_svm(call *c) {
    const svm_params *m = c->params;
    return infer_model(c, &m->scoring, m->features);
}

#define LINEAR(parse) infer_linear, PARAMS(parse, linear_params), .engine = "linear", ML
#define SVM(parse) infer_svm, PARAMS(parse, svm_params), .engine = "svm", ML

const op_def linear_ops[] = {
    {"LinearClassifier", 1, 1, 1, TYPES_FEATURE, LINEAR(parse_linear_classifier), .max_outputs = 2},
    {"LinearRegressor", 1, 1, 1, TYPES_FEATURE, LINEAR(parse_linear_regressor)},
    {"SVMClassifier", 1, 1, 1, TYPES_FEATURE, SVM(parse_svm_classifier), .max_outputs = 2},
    {"SVMRegressor", 1, 1, 1, TYPES_FEATURE, SVM(parse_svm_regressor)},
    {0},
};

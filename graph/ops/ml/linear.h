/* Engine "linear": LinearClassifier and LinearRegressor. Engine "svm": SVMClassifier and
 * SVMRegressor. Every list of numbers is aligned float32. */
#ifndef TARN_GRAPH_OPS_ML_LINEAR_H
#define TARN_GRAPH_OPS_ML_LINEAR_H

#include "graph/ops/ml/scoring.h"

typedef struct float_list {
    float *values;
    int64_t count;
} float_list;

/* It is empty if the attribute is absent. */
TARN_MUST_USE tarn_status *parse_floats(parser *p, const char *name, float_list *result);

typedef struct linear_params {
    scoring scoring;
    int64_t features;
    float_list coefficients; /* [scores, features] */
    float_list intercepts;   /* [scores], or empty */
} linear_params;

typedef enum svm_kernel { SVM_LINEAR, SVM_POLY, SVM_RBF, SVM_SIGMOID } svm_kernel;

/* What becomes of the kernel's value for each vector. */
typedef enum svm_form {
    SVM_DIRECT,   /* with rho[0], it is a score */
    SVM_WEIGHTED, /* their weighted sum, with rho[0], is the one score */
    SVM_PAIRS,    /* each pair of classes weighs its own, and votes */
} svm_form;

typedef struct svm_params {
    scoring scoring;
    svm_form form;
    svm_kernel kernel;
    float gamma, coef0, degree;
    bool sign_only;
    int64_t features, vector_count;
    float_list vectors;      /* [vector_count, features] */
    float_list coefficients; /* for pairs, [classes - 1, vector_count] */
    float_list rho;
    float_list prob_a, prob_b; /* if not empty, the pairs' scores become probabilities */
    int64_t *class_starts;     /* each class's first vector, and then their count */
} svm_params;

#endif

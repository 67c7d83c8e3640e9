/* Writes small ONNX models in memory:
 *
 *     model_builder m = {.opset = 22};
 *     builder_input(&m, "x", TARN_FLOAT32, NULL);
 *     builder_node(&m, "MaxPool", "x", "y,indices");
 *     builder_ints(&m, "kernel_shape", (int64_t[]){2, 2}, 2);
 *     builder_output(&m, "y", TARN_FLOAT32, NULL);
 *     assert_success(builder_open(&m, NULL, &session));
 */
#ifndef TARN_TESTS_UNIT_MODEL_BUILDER_H
#define TARN_TESTS_UNIT_MODEL_BUILDER_H

#include "base/shape.h"

typedef struct encoded {
    unsigned char *bytes;
    size_t size;
} encoded;

typedef struct model_builder {
    int64_t opset;
    encoded graph;
    encoded node; /* the latest, which still takes attributes */
} model_builder;

/* `declared` may be NULL. */
void builder_input(model_builder *m, const char *name, tarn_dtype type, const shape *declared);
void builder_output(model_builder *m, const char *name, tarn_dtype type, const shape *declared);

void builder_constant(model_builder *m, const char *name, tarn_dtype type, const shape *s,
                      const void *data);

/* `inputs` and `outputs` are names with commas between. */
void builder_node(model_builder *m, const char *op, const char *inputs, const char *outputs);

/* Attributes of the latest node. */
void builder_int(model_builder *m, const char *name, int64_t value);
void builder_ints(model_builder *m, const char *name, const int64_t *values, int count);
void builder_float(model_builder *m, const char *name, float value);
void builder_text(model_builder *m, const char *name, const char *value);

/* Opens the model, and frees the builder's memory. */
TARN_MUST_USE tarn_status *builder_open(model_builder *m, const tarn_session_options *options,
                                        tarn_session **session);

/* These fail the test unless `status` is as named, and free it. */
void assert_success(tarn_status *status);
void assert_failure(tarn_status *status, tarn_code code, const char *part_of_message);

#endif

/* An inference request and its response, as bytes. Both directions are pure functions: they know
 * nothing of HTTP, threads or time. */
#ifndef TARN_SERVER_INFERENCE_H
#define TARN_SERVER_INFERENCE_H

#include "buffer.h"
#include "problem.h"

/* The bindings' names are those of the model's ports, so they compare as pointers. */
typedef struct inference {
    tarn_string id;       /* NULL data for none */
    tarn_binding *inputs; /* in the model's order */
    size_t input_count;
    tarn_binding *outputs; /* in the order asked for; the run gives them values */
    bool *binary;          /* for each output */
    size_t output_count;
} inference;

/* `body` is `json_size` bytes of JSON and then the binary tensors. Every port of `model` that has
 * no default is a tensor with a protocol datatype, or an output of maps. The result does not refer
 * to `body`, and needs freeing even after a failure. */
bool inference_decode(const char *body, size_t size, size_t json_size, const tarn_model_info *model,
                      inference *request, problem *why);

/* *json_size is where the binary tensors start, or 0 if all is JSON. */
bool inference_encode(const inference *request, const char *model, int64_t version, buffer *out,
                      size_t *json_size, problem *why);

/* A sequence of maps travels as the matrix of its values. */
static inline const tarn_value *output_tensor(const tarn_value *output) {
    return tarn_value_kind(output) == TARN_MAP_ROWS ? tarn_map_values(output) : output;
}

void inference_free(inference *request);

/* The answer to a request for a model's metadata holds two such lists. */
void encode_ports(const tarn_port *const *ports, size_t count, buffer *out);

#endif

/* The tensors of a request and of its answer. A transport builds one with these calls, in their
 * order here. They know nothing of threads or time. */
#ifndef TARN_SERVER_CORE_TENSORS_INFERENCE_H
#define TARN_SERVER_CORE_TENSORS_INFERENCE_H

#include <jansson.h>

#include "server/core/tensors/binary.h"

typedef struct wanted_output {
    const served_port *port;
    uint64_t classes; /* how many to rank in place of the values; 0 for the values */
    bool as_json;
    dim_list shape; /* the clients', after inference_present() */
} wanted_output;

/* Starts zeroed, but for its account, and needs freeing even after a failure. */
typedef struct inference {
    account *account;
    const signature *signature;
    tarn_string id;                /* NULL data for none */
    uint64_t priority, timeout_us; /* 0 for none */

    tarn_binding *inputs; /* in the model's order */
    size_t input_count;
    int64_t rows; /* the first dimension that they share, or 0 if they cannot join a batch */

    tarn_binding *outputs; /* in the order asked for; the run gives them values */
    wanted_output *wanted; /* for each of them */
    size_t output_count;
} inference;

/* Ignoring one of these parameters would give an answer that the client misreads. NULL ends them.
 */
extern const char *const refused_parameters[];

bool inference_set_id(inference *n, tarn_string id, problem *why);
bool inference_start(inference *n, const signature *s, problem *why);

/* NULL, with the reason, if the model has no such input. */
const served_port *inference_input(const inference *n, tarn_string name, problem *why);

/* Checks what is said of an input. The caller then makes the tensor, through `form`. */
bool inference_declare(inference *n, const served_port *port, tarn_string type, const int64_t *dims,
                       size_t rank, tensor_form *form, problem *why);

bool inference_want(inference *n, tarn_string name, uint64_t classes, bool as_json, problem *why);

/* Checks that nothing is missing, and asks for every output if none was named. */
bool inference_complete(inference *n, bool as_json, problem *why);

/* After the run: frees the inputs, pays for the outputs, and gives them the clients' form. */
bool inference_present(inference *n, problem *why);

/* A sequence of maps travels as the matrix of its values. */
static inline const tarn_value *output_tensor(const tarn_value *output) {
    return tarn_value_kind(output) == TARN_MAP_ROWS ? tarn_map_values(output) : output;
}

/* A parameter cannot be a list, so a map's keys travel as a string that holds one in JSON. A NUL
 * follows it. */
bool write_map_keys(const tarn_value *keys, buffer *out, problem *why);

/* The id stays, for an error to bear. What was paid for them is the caller's to return. */
void inference_free_tensors(inference *n);
void inference_free(inference *n);

#endif

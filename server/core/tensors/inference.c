#include "server/core/tensors/inference.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "server/core/tensors/classes.h"
#include "server/support/json_out.h"

/* Far past any body, and small enough that a size in bytes cannot overflow. */
#define MAX_COUNT ((size_t)1 << 40)

const char *const refused_parameters[] = {"shared_memory_region", "sequence_id", NULL};

static int shown_size(tarn_string name) {
    return name.size < 100 ? (int)name.size : 100;
}

bool inference_set_id(inference *n, tarn_string id, problem *why) {
    if (!account_take(n->account, id.size, why))
        return false;
    char *copy = malloc(id.size + 1);
    if (!copy)
        return no_memory(why);
    n->id = (tarn_string){memcpy(copy, id.data, id.size), id.size};
    return true;
}

bool inference_start(inference *n, const signature *s, problem *why) {
    n->signature = s;
    n->inputs = calloc(s->inputs.count + 1, sizeof *n->inputs);
    n->outputs = calloc(s->outputs.count + 1, sizeof *n->outputs);
    n->wanted = calloc(s->outputs.count + 1, sizeof *n->wanted);
    if (!n->inputs || !n->outputs || !n->wanted)
        return no_memory(why);
    n->input_count = s->inputs.count;
    return true;
}

const served_port *inference_input(const inference *n, tarn_string name, problem *why) {
    const served_port *port = port_named(&n->signature->inputs, name);
    if (!port)
        problem_set(why, FAULT_INVALID, "the model has no input \"%.*s\"", shown_size(name),
                    name.size ? name.data : "");
    return port;
}

static bool read_shape(const int64_t *dims, size_t rank, tensor_form *form, problem *why) {
    if (rank > MAX_TENSOR_RANK)
        return invalid(why, "the shape has more than %d dimensions", MAX_TENSOR_RANK);
    form->outer.rank = (int)rank;
    form->count = 1;
    for (size_t i = 0; i < rank; i++) {
        if ((form->outer.dims[i] = dims[i]) < 0)
            return invalid(why, "dimension %zu of the shape is not a size", i);
        if (__builtin_mul_overflow(form->count, dims[i], &form->count) || form->count > MAX_COUNT)
            return refuse(why, FAULT_TOO_LARGE, "the shape has too many elements");
    }
    return true;
}

bool inference_declare(inference *n, const served_port *port, tarn_string type, const int64_t *dims,
                       size_t rank, tensor_form *form, problem *why) {
    tarn_binding *input = &n->inputs[port - n->signature->inputs.items];
    *form = (tensor_form){port->type, .account = n->account, .tensor = &input->value};
    input->name = port->name;
    if (input->value)
        return invalid(why, "given twice");
    if (!port->type)
        return invalid(why, "the protocol has no datatype for it");
    if (type.size != strlen(port->type->name) ||
        memcmp(type.data, port->type->name, type.size) != 0)
        return invalid(why, "\"datatype\" must be %s", port->type->name);
    if (!read_shape(dims, rank, form, why) ||
        !check_shape(&form->outer, &port->outer, "takes", why))
        return false;
    form->inner = port->reshapes ? reshaped(&form->outer, &port->outer, &port->inner) : form->outer;
    return true;
}

static void add_output(inference *n, wanted_output output) {
    n->outputs[n->output_count].name = output.port->name;
    n->wanted[n->output_count++] = output;
}

bool inference_want(inference *n, tarn_string name, uint64_t classes, bool as_json, problem *why) {
    const served_port *port = port_named(&n->signature->outputs, name);
    if (!port)
        return invalid(why, "the model has no output \"%.*s\"", shown_size(name),
                       name.size ? name.data : "");
    for (size_t i = 0; i < n->output_count; i++)
        if (n->wanted[i].port == port)
            return invalid(why, "output \"%.100s\" is asked for twice", port->name);
    if (classes && port->type->type == TARN_STRING)
        return invalid(why, "output \"%.100s\" holds no scores, so it has no classification",
                       port->name);
    add_output(n, (wanted_output){port, classes, as_json});
    return true;
}

/* While the inputs still stand at their ports' places. */
static bool count_rows(inference *n, problem *why) {
    const signature *s = n->signature;
    int64_t rows = ANY;
    bool joins = s->batchable;
    for (size_t i = 0; i < n->input_count; i++) {
        const tarn_value *tensor = n->inputs[i].value;
        if (!tensor)
            continue;
        /* Inputs with a default are weights, and have no rows. */
        if (s->inputs.items[i].has_default || !tarn_tensor_rank(tensor)) {
            joins = false;
            continue;
        }
        int64_t own = tarn_tensor_dims(tensor)[0];
        if (s->max_rows && own > s->max_rows)
            return invalid(why,
                           "the batch has %" PRId64 " rows; the model's max_batch_size is %" PRId64,
                           own, s->max_rows);
        if (s->batched && rows != ANY && own != rows)
            return invalid(why, "the inputs differ in their batch size: %" PRId64 " and %" PRId64,
                           rows, own);
        joins &= rows == ANY || own == rows;
        rows = own;
    }
    n->rows = joins && rows > 0 ? rows : 0;
    return true;
}

bool inference_complete(inference *n, bool as_json, problem *why) {
    const signature *s = n->signature;
    for (size_t i = 0; i < s->inputs.count; i++)
        if (!n->inputs[i].value && !s->inputs.items[i].has_default)
            return invalid(why, "input \"%.100s\" is missing", s->inputs.items[i].name);
    if (!count_rows(n, why))
        return false;
    n->input_count = 0;
    for (size_t i = 0; i < s->inputs.count; i++)
        if (n->inputs[i].value)
            n->inputs[n->input_count++] = n->inputs[i];
    for (size_t i = 0, count = n->output_count ? 0 : s->outputs.count; i < count; i++)
        add_output(n, (wanted_output){&s->outputs.items[i], .as_json = as_json});
    return true;
}

static bool present_output(inference *n, wanted_output *wanted, tarn_value **value, problem *why) {
    const served_port *port = wanted->port;
    const tarn_value *tensor = output_tensor(*value);
    size_t rank = tarn_tensor_rank(tensor);
    if (tarn_value_kind(tensor) != TARN_TENSOR || !datatype_of(tarn_value_dtype(tensor)) ||
        rank > MAX_TENSOR_RANK)
        return refuse(why, FAULT_INTERNAL, "it is not of the type that the model declares");
    dim_list *shape = &wanted->shape;
    shape->rank = (int)rank;
    for (size_t i = 0; i < rank; i++)
        shape->dims[i] = tarn_tensor_dims(tensor)[i];
    if (port->reshapes) {
        problem cause;
        if (!check_shape(&port->inner, shape, "gave", &cause))
            return refuse(why, FAULT_INTERNAL, "it does not fit its reshape: %s", cause.message);
        *shape = reshaped(shape, &port->inner, &port->outer);
    }
    if (!account_take(n->account, memory_size(tensor), why))
        return false;
    if (!wanted->classes)
        return true;
    bool by_rows =
        n->signature->batched ? shape->rank > 0 : n->signature->batchable && shape->rank > 1;
    tarn_value *scores = *value;
    *value = NULL;
    bool ok = rank_classes(tensor, by_rows ? shape->dims[0] : ANY, wanted->classes, &port->labels,
                           &(tensor_form){.account = n->account, .tensor = value}, shape, why);
    tarn_value_free(scores);
    return ok;
}

bool inference_present(inference *n, problem *why) {
    for (; n->input_count; n->input_count--) {
        tarn_value *input = n->inputs[n->input_count - 1].value;
        account_return(n->account, memory_size(input));
        tarn_value_free(input);
    }
    for (size_t i = 0; i < n->output_count; i++) {
        if (!present_output(n, &n->wanted[i], &n->outputs[i].value, why)) {
            problem_locate(why, "output", n->outputs[i].name);
            return false;
        }
    }
    return true;
}

bool write_map_keys(const tarn_value *keys, buffer *out, problem *why) {
    const tarn_string *names = tarn_tensor_data(keys);
    const int64_t *numbers = tarn_tensor_data(keys);
    json_t *list = json_array();
    for (size_t i = 0; list && i < tarn_tensor_count(keys); i++)
        list = json_appended(list,
                             tarn_value_dtype(keys) == TARN_STRING
                                 ? json_stringn(names[i].size ? names[i].data : "", names[i].size)
                                 : json_integer(numbers[i]));
    if (!list)
        return refuse(why, FAULT_INTERNAL, "its keys are not UTF-8");
    buffer_add_json(out, list);
    buffer_add(out, "", 1);
    return buffer_is_sound(out, "the response", why);
}

void inference_free_tensors(inference *n) {
    for (size_t i = 0; i < n->input_count; i++)
        tarn_value_free(n->inputs[i].value);
    for (size_t i = 0; i < n->output_count; i++)
        tarn_value_free(n->outputs[i].value);
    free(n->inputs);
    free(n->outputs);
    free(n->wanted);
    *n = (inference){n->account, .id = n->id};
}

void inference_free(inference *n) {
    inference_free_tensors(n);
    free((void *)n->id.data);
    n->id = (tarn_string){0};
}

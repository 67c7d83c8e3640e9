#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "inference.h"
#include "tensor_in.h"

/* Far past any body, and small enough that a size in bytes cannot overflow. */
#define MAX_COUNT ((size_t)1 << 40)

static const json_t *parameter(const json_t *object, const char *name) {
    return json_object_get(json_object_get(object, "parameters"), name);
}

static bool is_given(const json_t *value) {
    return value && !json_is_null(value);
}

/* Ignoring one of these would give an answer that the client misreads. */
static bool check_parameters(const json_t *object, problem *why) {
    static const char *const refused[] = {"classification", "shared_memory_region", "sequence_id"};
    const json_t *all = json_object_get(object, "parameters");
    if (is_given(all) && !json_is_object(all))
        return invalid(why, "\"parameters\" must be an object");
    for (size_t i = 0; i < sizeof refused / sizeof *refused; i++)
        if (is_given(json_object_get(all, refused[i])))
            return invalid(why, "the parameter \"%s\" is not supported", refused[i]);
    return true;
}

/* Leaves *value alone if the parameter is absent. */
static bool read_switch(const json_t *object, const char *name, bool *value, problem *why) {
    const json_t *given = parameter(object, name);
    if (json_is_boolean(given))
        *value = json_is_true(given);
    else if (is_given(given))
        return invalid(why, "\"%s\" must be true or false", name);
    return true;
}

static bool find_port(const json_t *item, const char *kind, const tarn_port *const *ports,
                      size_t count, size_t *index, problem *why) {
    const char *name = json_plain_string(json_object_get(item, "name"));
    if (!name)
        return invalid(why, "each %s must be an object with a \"name\"", kind);
    for (*index = 0; *index < count; ++*index)
        if (strcmp(ports[*index]->name, name) == 0)
            return true;
    return invalid(why, "the model has no %s \"%.100s\"", kind, name);
}

static bool read_shape(const json_t *shape, const tarn_port *port, tensor_form *form,
                       problem *why) {
    form->rank = json_array_size(shape);
    if (!json_is_array(shape) || form->rank > MAX_TENSOR_RANK)
        return invalid(why, "\"shape\" must be an array of at most %d sizes", MAX_TENSOR_RANK);
    if (port->rank >= 0 && form->rank != (size_t)port->rank)
        return invalid(why, "the shape has %zu dimensions; the model takes %d", form->rank,
                       (int)port->rank);
    form->count = 1;
    for (size_t i = 0; i < form->rank; i++) {
        const json_t *item = json_array_get(shape, i);
        int64_t size = form->dims[i] = json_integer_value(item);
        if (!json_is_integer(item) || size < 0)
            return invalid(why, "dimension %zu of the shape is not a size", i);
        if (port->rank >= 0 && port->dims[i] >= 0 && port->dims[i] != size)
            return invalid(why, "dimension %zu is %" PRId64 "; the model takes %" PRId64, i, size,
                           port->dims[i]);
        if (__builtin_mul_overflow(form->count, size, &form->count) || form->count > MAX_COUNT)
            return refuse(why, HTTP_TOO_LARGE, "the shape has too many elements");
    }
    return true;
}

/* Takes what it needs from the front of `binary`. */
static bool read_input(const json_t *item, const tarn_port *port, tarn_string *binary,
                       tarn_value **tensor, problem *why) {
    tensor_form form = {.type = datatype_of(port->type)};
    const char *type = json_plain_string(json_object_get(item, "datatype"));
    if (*tensor)
        return invalid(why, "given twice");
    if (!form.type)
        return invalid(why, "the protocol has no datatype for it");
    if (!type || strcmp(type, form.type->name) != 0)
        return invalid(why, "\"datatype\" must be %s", form.type->name);
    if (!check_parameters(item, why) ||
        !read_shape(json_object_get(item, "shape"), port, &form, why))
        return false;

    const json_t *data = json_object_get(item, "data");
    const json_t *declared = parameter(item, "binary_data_size");
    if (!is_given(declared))
        return tensor_from_json(&form, data, tensor, why);
    if (is_given(data))
        return invalid(why, "it has both \"data\" and binary_data_size");
    size_t size = (size_t)json_integer_value(declared);
    if (!json_is_integer(declared) || size > binary->size)
        return invalid(why, "binary_data_size must be within the %zu binary bytes that are left",
                       binary->size);
    const char *bytes = binary->data;
    *binary = (tarn_string){bytes + size, binary->size - size};
    return tensor_from_bytes(&form, bytes, size, tensor, why);
}

static bool read_inputs(const json_t *list, tarn_string binary, const tarn_model_info *model,
                        inference *request, problem *why) {
    if (!json_is_array(list))
        return invalid(why, "\"inputs\" must be an array");
    tarn_binding *inputs = request->inputs = calloc(model->input_count + 1, sizeof *inputs);
    if (!inputs)
        return no_memory(why);
    request->input_count = model->input_count;
    for (size_t i = 0, at; i < json_array_size(list); i++) {
        const json_t *item = json_array_get(list, i);
        if (!find_port(item, "input", model->inputs, model->input_count, &at, why))
            return false;
        inputs[at].name = model->inputs[at]->name;
        if (!read_input(item, model->inputs[at], &binary, &inputs[at].value, why)) {
            problem_locate(why, "input", inputs[at].name);
            return false;
        }
    }
    if (binary.size)
        return invalid(why, "%zu binary bytes belong to no input", binary.size);
    for (size_t i = 0; i < model->input_count; i++)
        if (!inputs[i].value && !model->inputs[i]->has_default)
            return invalid(why, "input \"%.100s\" is missing", model->inputs[i]->name);
    request->input_count = 0;
    for (size_t i = 0; i < model->input_count; i++)
        if (inputs[i].value)
            inputs[request->input_count++] = inputs[i];
    return true;
}

static bool read_outputs(const json_t *root, const tarn_model_info *model, inference *request,
                         problem *why) {
    const json_t *list = json_object_get(root, "outputs");
    bool binary = false;
    if (is_given(list) && !json_is_array(list))
        return invalid(why, "\"outputs\" must be an array");
    if (!read_switch(root, "binary_data_output", &binary, why))
        return false;
    size_t count = json_array_size(list) ? json_array_size(list) : model->output_count;
    request->outputs = calloc(count + 1, sizeof *request->outputs);
    request->binary = calloc(count + 1, sizeof *request->binary);
    if (!request->outputs || !request->binary)
        return no_memory(why);
    for (size_t i = 0; i < count; i++) {
        const json_t *item = json_array_get(list, i);
        size_t at = i;
        request->binary[i] = binary;
        if (item && !(find_port(item, "output", model->outputs, model->output_count, &at, why) &&
                      check_parameters(item, why) &&
                      read_switch(item, "binary_data", &request->binary[i], why)))
            return false;
        const char *name = model->outputs[at]->name;
        for (size_t earlier = 0; item && earlier < i; earlier++)
            if (request->outputs[earlier].name == name)
                return invalid(why, "output \"%.100s\" is asked for twice", name);
        request->outputs[request->output_count++].name = name;
    }
    return true;
}

static bool read_id(const json_t *id, inference *request, problem *why) {
    if (!is_given(id))
        return true;
    if (!json_is_string(id))
        return invalid(why, "\"id\" must be a string");
    size_t size = json_string_length(id);
    char *copy = malloc(size + 1);
    if (!copy)
        return no_memory(why);
    request->id = (tarn_string){memcpy(copy, json_string_value(id), size), size};
    return true;
}

bool inference_decode(const char *body, size_t size, size_t json_size, const tarn_model_info *model,
                      inference *request, problem *why) {
    *request = (inference){0};
    if (json_size > size)
        return invalid(why, "Inference-Header-Content-Length is past the body's %zu bytes", size);
    json_t *root = json_parse_object(body, json_size, why);
    if (!root)
        return false;
    tarn_string binary = {body + json_size, size - json_size};
    bool ok = read_id(json_object_get(root, "id"), request, why) && check_parameters(root, why) &&
              read_outputs(root, model, request, why) &&
              read_inputs(json_object_get(root, "inputs"), binary, model, request, why);
    json_decref(root);
    return ok;
}

void inference_free(inference *request) {
    for (size_t i = 0; i < request->input_count; i++)
        tarn_value_free(request->inputs[i].value);
    for (size_t i = 0; i < request->output_count; i++)
        tarn_value_free(request->outputs[i].value);
    free((void *)request->id.data);
    free(request->inputs);
    free(request->outputs);
    free(request->binary);
    *request = (inference){0};
}

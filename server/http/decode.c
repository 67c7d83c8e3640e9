#include <stdlib.h>
#include <string.h>

#include "server/http/codec.h"
#include "server/http/elements.h"
#include "server/http/json_in.h"

static const json_t *parameter(const json_t *object, const char *name) {
    return json_object_get(json_object_get(object, "parameters"), name);
}

static bool is_given(const json_t *value) {
    return value && !json_is_null(value);
}

static tarn_string text_of(const json_t *string) {
    return (tarn_string){json_string_value(string), json_string_length(string)};
}

static bool check_parameters(const json_t *object, problem *why) {
    const json_t *all = json_object_get(object, "parameters");
    if (is_given(all) && !json_is_object(all))
        return invalid(why, "\"parameters\" must be an object");
    for (const char *const *name = refused_parameters; *name; name++) {
        const json_t *value = json_object_get(all, *name);
        if (json_integer_value(value) || json_string_length(value))
            return invalid(why, "the parameter \"%s\" is not supported", *name);
    }
    return true;
}

/* This and the next leave *value alone if the parameter is absent. */
static bool read_switch(const json_t *object, const char *name, bool *value, problem *why) {
    const json_t *given = parameter(object, name);
    if (json_is_boolean(given))
        *value = json_is_true(given);
    else if (is_given(given))
        return invalid(why, "\"%s\" must be true or false", name);
    return true;
}

static bool read_count(const json_t *object, const char *name, uint64_t *value, problem *why) {
    const json_t *given = parameter(object, name);
    const char *text = json_plain_string(given);
    if (json_is_integer(given) && json_integer_value(given) >= 0)
        *value = (uint64_t)json_integer_value(given);
    else if (text && *text != '-' && token_is_integer(text_of(given)))
        *value = strtoull(text, NULL, 10);
    else if (is_given(given))
        return invalid(why, "\"%s\" must be a whole number, and not negative", name);
    return true;
}

static bool read_name(const json_t *item, const char *kind, tarn_string *name, problem *why) {
    *name = text_of(json_object_get(item, "name"));
    return json_plain_string(json_object_get(item, "name")) ||
           invalid(why, "each %s must be an object with a \"name\"", kind);
}

typedef struct body_parts {
    tarn_string json;
    tarn_string binary; /* what no input has taken yet */
} body_parts;

static bool read_input(const json_t *item, const served_port *port, body_parts *body, inference *n,
                       problem *why) {
    dim_list shape;
    tensor_form form;
    if (!check_parameters(item, why) ||
        !shape_from_json(json_array_text(json_object_get(item, "shape"), body->json), &shape,
                         why) ||
        !inference_declare(n, port, text_of(json_object_get(item, "datatype")), shape.dims,
                           (size_t)shape.rank, &form, why))
        return false;

    const json_t *data = json_object_get(item, "data");
    const json_t *declared = parameter(item, "binary_data_size");
    if (!is_given(declared))
        return tensor_from_json(&form, json_array_text(data, body->json), why);
    if (is_given(data))
        return invalid(why, "it has both \"data\" and binary_data_size");
    size_t size = (size_t)json_integer_value(declared);
    if (!json_is_integer(declared) || size > body->binary.size)
        return invalid(why, "binary_data_size must be within the %zu binary bytes that are left",
                       body->binary.size);
    const char *bytes = body->binary.data;
    body->binary = (tarn_string){bytes + size, body->binary.size - size};
    return tensor_from_bytes(&form, bytes, size, why);
}

static bool read_inputs(const json_t *list, body_parts body, inference *n, problem *why) {
    if (!json_is_array(list))
        return invalid(why, "\"inputs\" must be an array");
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *item = json_array_get(list, i);
        tarn_string name;
        const served_port *port =
            read_name(item, "input", &name, why) ? inference_input(n, name, why) : NULL;
        if (!port)
            return false;
        if (!read_input(item, port, &body, n, why)) {
            problem_locate(why, "input", port->name);
            return false;
        }
    }
    return !body.binary.size ||
           invalid(why, "%zu binary bytes belong to no input", body.binary.size);
}

static bool read_outputs(const json_t *list, bool all_binary, inference *n, problem *why) {
    if (is_given(list) && !json_is_array(list))
        return invalid(why, "\"outputs\" must be an array");
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *item = json_array_get(list, i);
        tarn_string name;
        bool binary = all_binary;
        uint64_t classes = 0;
        if (!read_name(item, "output", &name, why) || !check_parameters(item, why) ||
            !read_switch(item, "binary_data", &binary, why) ||
            !read_count(item, "classification", &classes, why) ||
            !inference_want(n, name, classes, !binary, why))
            return false;
    }
    return true;
}

static bool read_id(const json_t *id, inference *n, problem *why) {
    if (!is_given(id))
        return true;
    return json_is_string(id) ? inference_set_id(n, text_of(id), why)
                              : invalid(why, "\"id\" must be a string");
}

bool http_decode(tarn_string body, size_t json_size, const signature *s, inference *n,
                 problem *why) {
    if (json_size > body.size)
        return invalid(why, "Inference-Header-Content-Length is past the body's %zu bytes",
                       body.size);
    size_t held_before = n->account->held;
    json_t *root = json_parse_outline((tarn_string){body.data, json_size}, n->account, why);
    size_t outline_bytes = n->account->held - held_before;
    bool binary = false;
    bool ok = root && inference_start(n, s, why) && read_id(json_object_get(root, "id"), n, why) &&
              check_parameters(root, why) &&
              read_switch(root, "binary_data_output", &binary, why) &&
              read_count(root, "priority", &n->priority, why) &&
              read_count(root, "timeout", &n->timeout_us, why) &&
              read_outputs(json_object_get(root, "outputs"), binary, n, why) &&
              read_inputs(json_object_get(root, "inputs"),
                          (body_parts){{body.data, json_size},
                                       {body.data + json_size, body.size - json_size}},
                          n, why) &&
              inference_complete(n, !binary, why);
    json_decref(root);
    account_return(n->account, outline_bytes);
    return ok;
}

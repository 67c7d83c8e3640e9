#include <string.h>

#include "server/grpc/codec.h"

typedef struct setting_list {
    Pb__Setting *const *items;
    size_t count;
} setting_list;

#define PARAMETERS(message) ((setting_list){(message)->parameters, (message)->n_parameters})

/* As in any map, the last entry holds. */
static const Pb__Parameter *parameter(setting_list list, const char *name) {
    for (size_t i = list.count; i-- > 0;)
        if (strcmp(list.items[i]->key, name) == 0)
            return list.items[i]->value;
    return NULL;
}

static bool is_count(const Pb__Parameter *p) {
    return p->choice_case == PB__PARAMETER__CHOICE_UINT64_PARAM ||
           (p->choice_case == PB__PARAMETER__CHOICE_INT64_PARAM && p->int64_param >= 0);
}

/* Leaves *value alone if the parameter is absent. */
static bool read_count(setting_list list, const char *name, uint64_t *value, problem *why) {
    const Pb__Parameter *given = parameter(list, name);
    if (given && !is_count(given))
        return invalid(why, "\"%s\" must be a whole number, and not negative", name);
    if (given)
        *value = given->uint64_param;
    return true;
}

static bool check_parameters(setting_list list, problem *why) {
    for (const char *const *name = refused_parameters; *name; name++) {
        const Pb__Parameter *given = parameter(list, *name);
        bool is_text = given && given->choice_case == PB__PARAMETER__CHOICE_STRING_PARAM;
        if (given &&
            (is_text ? *given->string_param != '\0' : !is_count(given) || given->uint64_param))
            return invalid(why, "the parameter \"%s\" is not supported", *name);
    }
    return true;
}

/* The list of Contents that holds a datatype. */
typedef struct typed_list {
    const char *name;
    tarn_dtype type;
    const void *items;
    size_t count;
} typed_list;

static typed_list list_for(const Pb__Contents *c, tarn_dtype type) {
#define LIST(field, type) ((typed_list){#field, type, c->field, c->n_##field})
    switch (type) {
    case TARN_BOOL:
        return LIST(bool_contents, TARN_INT32);
    case TARN_INT8:
    case TARN_INT16:
    case TARN_INT32:
        return LIST(int_contents, TARN_INT32);
    case TARN_INT64:
        return LIST(int64_contents, type);
    case TARN_UINT8:
    case TARN_UINT16:
    case TARN_UINT32:
        return LIST(uint_contents, TARN_UINT32);
    case TARN_UINT64:
        return LIST(uint64_contents, type);
    case TARN_FLOAT32:
        return LIST(fp32_contents, type);
    case TARN_FLOAT64:
        return LIST(fp64_contents, type);
    case TARN_STRING:
        return LIST(bytes_contents, type);
    default:
        return (typed_list){"raw_input_contents"};
    }
#undef LIST
}

static bool from_strings(const tensor_form *form, const ProtobufCBinaryData *items, problem *why) {
    buffer strings = {.account = form->account};
    for (size_t i = 0; i < form->count; i++) {
        tarn_string text = text_from(items[i]);
        buffer_add(&strings, &text, sizeof text);
    }
    bool ok = buffer_is_sound(&strings, "the tensor", why) && tensor_make(form, strings.data, why);
    buffer_clear(&strings);
    return ok;
}

static bool from_contents(const tensor_form *form, const Pb__Contents *contents, problem *why) {
    static const Pb__Contents none = PB__CONTENTS__INIT;
    const datatype *type = form->type;
    typed_list list = list_for(contents ? contents : &none, type->type);
    if (list.count != form->count)
        return invalid(why, "%s has %zu items where the shape needs %zu", list.name, list.count,
                       form->count);
    if (type->type == TARN_STRING)
        return from_strings(form, list.items, why);
    if (list.type == type->type || !list.count)
        return tensor_make(form, list.items, why);
    for (size_t i = 0; i < list.count; i++) {
        int64_t item = list.type == TARN_INT32 ? ((const int32_t *)list.items)[i]
                                               : (int64_t)((const uint32_t *)list.items)[i];
        if (item < type->min || item > (int64_t)type->max)
            return invalid(why, "%s holds an item that is not a valid %s", list.name, type->name);
    }
    return tensor_make(form, NULL, why) &&
           succeeded(tarn_convert(list.type, list.items, type->type,
                                  tarn_tensor_data(*form->tensor), list.count),
                     why);
}

static bool read_input(const Pb__Tensor *input, const ProtobufCBinaryData *raw,
                       const served_port *port, inference *n, problem *why) {
    tensor_form form;
    if (!inference_declare(n, port, text_from(input->datatype), input->shape, input->n_shape, &form,
                           why))
        return false;
    if (!raw)
        return from_contents(&form, input->contents, why);
    if (input->contents && list_for(input->contents, form.type->type).count)
        return invalid(why, "it has both contents and raw_input_contents");
    return tensor_from_bytes(&form, raw->len ? (const char *)raw->data : "", raw->len, why);
}

static bool read_inputs(const Pb__InferRequest *message, inference *n, problem *why) {
    size_t raw_count = message->n_raw_input_contents;
    for (size_t i = 0; i < message->n_inputs; i++)
        if (!check_parameters(PARAMETERS(message->inputs[i]), why))
            return false;
    if (raw_count && raw_count != message->n_inputs)
        return invalid(why, "raw_input_contents has %zu items for %zu inputs", raw_count,
                       message->n_inputs);
    for (size_t i = 0; i < message->n_inputs; i++) {
        const served_port *port = inference_input(n, text_from(message->inputs[i]->name), why);
        if (!port)
            return false;
        if (!read_input(message->inputs[i], raw_count ? &message->raw_input_contents[i] : NULL,
                        port, n, why)) {
            problem_locate(why, "input", port->name);
            return false;
        }
    }
    return true;
}

static bool read_outputs(const Pb__InferRequest *message, inference *n, problem *why) {
    for (size_t i = 0; i < message->n_outputs; i++) {
        const Pb__Wanted *output = message->outputs[i];
        uint64_t classes = 0;
        if (!check_parameters(PARAMETERS(output), why) ||
            !read_count(PARAMETERS(output), "classification", &classes, why) ||
            !inference_want(n, text_from(output->name), classes, false, why))
            return false;
    }
    return true;
}

bool grpc_decode(const Pb__InferRequest *message, const signature *s, inference *n, problem *why) {
    return inference_start(n, s, why) && check_parameters(PARAMETERS(message), why) &&
           read_count(PARAMETERS(message), "priority", &n->priority, why) &&
           read_count(PARAMETERS(message), "timeout", &n->timeout_us, why) &&
           read_outputs(message, n, why) && read_inputs(message, n, why) &&
           inference_complete(n, false, why);
}

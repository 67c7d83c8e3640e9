/* The answer to /config. */
#include <string.h>

#include "config.pb-c.h"
#include "server/core/config/fields.h"
#include "server/support/json_out.h"

static json_t *entry_for(const json_t *entries, const served_port *port) {
    for (size_t i = 0; port->is_listed && i < json_array_size(entries); i++)
        if (strcmp(text_in(json_array_get(entries, i), "name"), port->name) == 0)
            return json_array_get(entries, i);
    return NULL;
}

static json_t *describe_ports(const json_t *entries, const port_list *ports, bool batched) {
    json_t *list = json_array();
    for (const served_port *port = ports->items; port < ports->items + ports->count; port++) {
        if (port->has_default && !port->is_listed)
            continue;
        json_t *row =
            json_pack("{ss ss+ so}", "name", port->name, "data_type", "TYPE_",
                      config_type_name(port->type), "dims", describe_dims(&port->outer, batched));
        json_object_update_missing(row, entry_for(entries, port));
        if (port->reshapes)
            json_object_set_new(row, "reshape",
                                json_pack("{so}", "shape", describe_dims(&port->inner, batched)));
        list = json_appended(list, row);
    }
    return list;
}

/* NULL for a message, which is absent rather than empty. */
static json_t *default_of(const ProtobufCFieldDescriptor *field) {
    if (field->label == PROTOBUF_C_LABEL_REPEATED)
        return field_is_map(field) ? json_object() : json_array();
    switch (field->type) {
    case PROTOBUF_C_TYPE_MESSAGE:
        return NULL;
    case PROTOBUF_C_TYPE_STRING:
        return json_string("");
    case PROTOBUF_C_TYPE_BOOL:
        return json_false();
    case PROTOBUF_C_TYPE_ENUM:
        return json_string(((const ProtobufCEnumDescriptor *)field->descriptor)->values[0].name);
    default:
        return json_integer(0);
    }
}

/* Adds the defaults, which clients of HTTP expect, and drops what was not read. */
static void complete(json_t *message, const ProtobufCMessageDescriptor *schema) {
    for (unsigned at = 0; at < schema->n_fields; at++) {
        const ProtobufCFieldDescriptor *field = &schema->fields[at];
        json_t *value = json_object_get(message, field->name);
        if (field->descriptor == &pb__unread__descriptor) {
            json_object_del(message, field->name);
        } else if (!value && !(field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF)) {
            json_object_set_new(message, field->name, default_of(field));
        } else if (value && field->type == PROTOBUF_C_TYPE_MESSAGE && !field_is_map(field)) {
            for (size_t i = 0; i < json_array_size(value); i++)
                complete(json_array_get(value, i), field->descriptor);
            if (json_is_object(value))
                complete(value, field->descriptor);
        }
    }
}

json_t *config_describe(const model_config *c, const char *name, const signature *s,
                        const schedule *plan, bool on_gpu) {
    json_t *given = c->text.root ? json_deep_copy(c->text.root) : json_object();
    json_int_t max_batch = s->max_rows ? s->max_rows : s->batched ? DEFAULT_MAX_BATCH : 0;
    json_t *whole = json_pack(
        "{ss ss ss sI so so ss s[{ss ss si}]}", "name", name, "platform", "onnxruntime_onnx",
        "backend", "onnxruntime", "max_batch_size", max_batch, "input",
        describe_ports(json_object_get(given, "input"), &s->inputs, s->batched), "output",
        describe_ports(json_object_get(given, "output"), &s->outputs, s->batched),
        "default_model_filename", config_model_file(c), "instance_group", "name", name, "kind",
        on_gpu ? "KIND_GPU" : "KIND_CPU", "count", plan->instances);
    json_t *defaults = json_pack("{s{s{}}}", "version_policy", "all");
    bool ok = json_object_update_missing(whole, given) == 0 &&
              json_object_update_missing(whole, defaults) == 0;
    json_decref(given);
    json_decref(defaults);
    if (!ok) {
        json_decref(whole);
        return NULL;
    }
    complete(whole, &pb__config__descriptor);
    return whole;
}

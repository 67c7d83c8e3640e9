#include "cli/commands/description.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "cli/support/table.h"
#include "cli/support/text.h"
#include "cli/support/values.h"

enum { SHOWN_BYTES = 120 };

static char *operator_name(const tarn_operator_use *use) {
    return format("%s%s%s", use->domain, *use->domain ? "." : "", use->name);
}

static char *size_text(size_t bytes) {
    return bytes < 1000 ? format("%zu byte%s", bytes, plural(bytes))
                        : amount_text((double)bytes, "B");
}

/* The start of a text that may be a whole vocabulary. JSON has all of it. */
static char *excerpt(const char *text, size_t size) {
    size_t shown = size < SHOWN_BYTES ? size : SHOWN_BYTES;
    while (shown > 0 && shown < size && (text[shown] & 0xC0) == 0x80)
        shown--; /* to the start of a character */
    char *result = printable_text(text, shown);
    if (shown < size)
        append(&result, "... (%zu bytes)", size);
    return result;
}

static void add_fact(table *rows, const char *label, const char *text) {
    if (!*text)
        return;
    table_add(rows, "%s", label);
    table_take(rows, excerpt(text, strlen(text)));
}

static void print_metadata(const tarn_model_info *info) {
    table rows = {.columns = "ll"};
    for (size_t i = 0; i < info->metadata_count; i++) {
        const tarn_metadata *entry = info->metadata[i];
        table_take(&rows, excerpt(entry->key, strlen(entry->key)));
        table_take(&rows, excerpt(entry->value.data, entry->value.size));
    }
    if (rows.count > 0)
        printf("\nMetadata:\n");
    table_print(&rows);
}

static void print_facts(const tarn_model_info *info) {
    table rows = {.columns = "ll"};
    add_fact(&rows, "producer", info->producer);
    add_fact(&rows, "domain", info->domain);
    if (info->model_version) {
        table_add(&rows, "model version");
        table_add(&rows, "%" PRId64, info->model_version);
    }
    add_fact(&rows, "description", info->description);
    add_fact(&rows, "graph", info->graph_name);
    add_fact(&rows, "graph description", info->graph_description);
    table_add(&rows, "IR version");
    table_add(&rows, "%" PRId64, info->ir_version);
    for (size_t i = 0; i < info->opset_count; i++) {
        const tarn_opset *opset = info->opsets[i];
        table_add(&rows, "opset");
        table_add(&rows, "%s %" PRId64, *opset->domain ? opset->domain : "ai.onnx", opset->version);
    }
    table_add(&rows, "weights");
    char *weights = size_text(info->weight_bytes), *absent = size_text(info->absent_weight_bytes);
    if (info->absent_weight_bytes)
        append(&weights, ", of which %s are in external files that are absent", absent);
    free(absent);
    table_take(&rows, weights);
    table_add(&rows, "parameters");
    table_take(&rows, amount_text((double)info->parameter_count, ""));
    table_print(&rows);
}

static void print_ports(const char *title, const tarn_port *const *ports, size_t count) {
    printf("\n%s:\n", title);
    table rows = {.columns = "lll"};
    for (size_t i = 0; i < count; i++) {
        table_add(&rows, "%s", ports[i]->name);
        table_take(&rows, port_text(ports[i]));
        table_add(&rows, "%s", ports[i]->has_default ? "has a default" : "");
    }
    table_print(&rows);
}

static void print_operators(const char *title, const tarn_model_info *info, bool supported) {
    table rows = {.columns = "lr"};
    for (size_t i = 0; i < info->operator_count; i++) {
        if (info->operators[i]->supported == supported) {
            table_take(&rows, operator_name(info->operators[i]));
            table_add(&rows, "%zu", info->operators[i]->count);
        }
    }
    if (rows.count > 0)
        printf("\n%s:\n", title);
    table_print(&rows);
}

void print_description(const model *m) {
    print_line(stdout, "%s", m->path);
    print_facts(m->info);
    print_metadata(m->info);
    print_ports("Inputs", m->info->inputs, m->info->input_count);
    print_ports("Outputs", m->info->outputs, m->info->output_count);
    print_operators("Operators", m->info, true);
    print_operators("Unsupported operators", m->info, false);
}

static json_t *declared_shape_json(const tarn_port *port) {
    if (port->rank < 0)
        return json_null();
    json_t *dims = json_array();
    for (int32_t i = 0; i < port->rank; i++) {
        if (port->dims[i] >= 0)
            json_array_append_new(dims, json_integer(port->dims[i]));
        else if (*port->dim_names[i])
            json_array_append_new(dims, json_text(port->dim_names[i]));
        else
            json_array_append_new(dims, json_null());
    }
    return dims;
}

static json_t *ports_json(const tarn_port *const *ports, size_t count) {
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++) {
        const tarn_port *port = ports[i];
        json_t *entry =
            json_pack("{so ss ss so}", "name", json_text(port->name), "kind", kind_name(port->kind),
                      "type", tarn_dtype_name(port->type), "shape", declared_shape_json(port));
        if (port->kind == TARN_OPTIONAL)
            json_object_set_new(entry, "item_kind", json_string(kind_name(port->item_kind)));
        if (port->key_type)
            json_object_set_new(entry, "key_type", json_string(tarn_dtype_name(port->key_type)));
        if (port->has_default)
            json_object_set_new(entry, "has_default", json_true());
        json_array_append_new(array, entry);
    }
    return array;
}

static void add_metadata(const tarn_model_info *info, json_t *root) {
    json_object_set_new(root, "producer_name", json_text(info->producer_name));
    json_object_set_new(root, "producer_version", json_text(info->producer_version));
    json_object_set_new(root, "domain", json_text(info->domain));
    json_object_set_new(root, "model_version", json_integer(info->model_version));
    json_object_set_new(root, "description", json_text(info->description));
    json_object_set_new(root, "graph_name", json_text(info->graph_name));
    json_object_set_new(root, "graph_description", json_text(info->graph_description));
    json_t *entries = json_object();
    for (size_t i = 0; i < info->metadata_count; i++) {
        const tarn_metadata *entry = info->metadata[i];
        char *key = valid_text(entry->key);
        json_object_set_new(entries, key, json_bytes(entry->value.data, entry->value.size));
        free(key);
    }
    json_object_set_new(root, "metadata", entries);
}

json_t *description_json(const model *m) {
    const tarn_model_info *info = m->info;
    json_t *opsets = json_array(), *operators = json_array(), *unsupported = json_array();
    for (size_t i = 0; i < info->opset_count; i++)
        json_array_append_new(opsets,
                              json_pack("{so sI}", "domain", json_text(info->opsets[i]->domain),
                                        "version", (json_int_t)info->opsets[i]->version));
    for (size_t i = 0; i < info->operator_count; i++) {
        const tarn_operator_use *use = info->operators[i];
        json_array_append_new(operators,
                              json_pack("{so so sI sb}", "domain", json_text(use->domain), "name",
                                        json_text(use->name), "count", (json_int_t)use->count,
                                        "supported", use->supported));
        if (!use->supported) {
            char *name = operator_name(use);
            json_array_append_new(unsupported, json_text(name));
            free(name);
        }
    }
    json_t *root = json_pack("{so so sI sI}", "model", json_text(m->path), "producer",
                             json_text(info->producer), "ir_version", (json_int_t)info->ir_version,
                             "weight_bytes", (json_int_t)info->weight_bytes);
    json_object_set_new(root, "absent_weight_bytes",
                        json_integer((json_int_t)info->absent_weight_bytes));
    json_object_set_new(root, "parameters", json_integer((json_int_t)info->parameter_count));
    add_metadata(info, root);
    json_object_set_new(root, "opsets", opsets);
    json_object_set_new(root, "inputs", ports_json(info->inputs, info->input_count));
    json_object_set_new(root, "outputs", ports_json(info->outputs, info->output_count));
    json_object_set_new(root, "operators", operators);
    json_object_set_new(root, "unsupported", unsupported);
    return root;
}

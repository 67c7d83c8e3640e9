#include "harness.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MEMORY_LIMIT = 256 << 10, TIMEOUT_MS = 50, LARGEST_DIM = 4, LARGEST_RANK = 6 };

bool is_success(tarn_status *status) {
    tarn_code code = tarn_status_code(status);
    if (code == TARN_INTERNAL_ERROR || (status && getenv("TARN_FUZZ_VERBOSE")))
        fprintf(stderr, "error %d: %s\n", code, tarn_status_message(status));
    if (code == TARN_INTERNAL_ERROR)
        abort();
    tarn_status_free(status);
    return code == TARN_OK;
}

static void read_bytes(const void *data, size_t size) {
    char piece[4096];
    for (size_t at = 0; at < size; at += sizeof piece) {
        memcpy(piece, (const char *)data + at, size - at < sizeof piece ? size - at : sizeof piece);
        __asm__ volatile("" : : "r"(piece) : "memory"); /* keeps the copy */
    }
}

void read_value(const tarn_value *value) {
    if (tarn_map_keys(value)) {
        read_value(tarn_map_keys(value));
        read_value(tarn_map_values(value));
    }
    for (size_t i = 0; i < tarn_value_item_count(value); i++)
        read_value(tarn_value_item(value, i));
    tarn_dtype type = tarn_value_dtype(value);
    read_bytes(tarn_tensor_data(value), tarn_tensor_count(value) * tarn_dtype_size(type));
    for (size_t i = 0; type == TARN_STRING && i < tarn_tensor_count(value); i++) {
        const tarn_string *strings = tarn_tensor_data(value);
        read_bytes(strings[i].data, strings[i].size);
    }
}

/* NULL if there is no such value. */
static tarn_value *zeros(const tarn_port *port, tarn_kind kind) {
    tarn_value *value = NULL;
    if (kind == TARN_TENSOR) {
        int64_t dims[LARGEST_RANK];
        size_t rank = 0;
        for (; (int)rank < port->rank && rank < LARGEST_RANK; rank++)
            dims[rank] =
                port->dims[rank] < 0 || port->dims[rank] > LARGEST_DIM ? 2 : port->dims[rank];
        is_success(tarn_tensor_create(port->type, dims, rank, NULL, &value));
        return value;
    }
    if (kind == TARN_MAP || kind == TARN_MAP_ROWS) {
        tarn_value *keys = NULL, *values = NULL;
        const int64_t dims[] = {2, 2};
        if (is_success(tarn_tensor_create(port->key_type, dims, 1, NULL, &keys)) &&
            is_success(tarn_tensor_create(port->type, dims, 1 + (kind != TARN_MAP), NULL, &values)))
            is_success(tarn_map_create(keys, values, &value));
        tarn_value_free(keys);
        tarn_value_free(values);
        return value;
    }
    tarn_value *item = zeros(port, kind == TARN_OPTIONAL ? port->item_kind : TARN_TENSOR);
    if (kind == TARN_OPTIONAL)
        is_success(tarn_optional_create(item, &value));
    else if (item)
        is_success(tarn_sequence_create(port->type, (tarn_value *[]){item, item}, 2, &value));
    tarn_value_free(item);
    return value;
}

static bool is_bound(const char *name, const tarn_binding *bindings, size_t count) {
    while (count--) {
        if (!strcmp(bindings[count].name, name))
            return true;
    }
    return false;
}

static void run(tarn_session *session, const tarn_binding *given, size_t given_count) {
    const tarn_model_info *info = tarn_session_info(session);
    tarn_binding inputs[MOST_PORTS], outputs[MOST_PORTS];
    size_t input_count = 0, output_count = 0;
    for (; input_count < given_count; input_count++)
        inputs[input_count] = given[input_count];
    for (size_t i = 0; i < info->input_count && input_count < MOST_PORTS; i++) {
        const tarn_port *port = info->inputs[i];
        if (!port->has_default && !is_bound(port->name, given, given_count))
            inputs[input_count++] = (tarn_binding){port->name, zeros(port, port->kind)};
    }
    for (; output_count < info->output_count && output_count < MOST_PORTS; output_count++)
        outputs[output_count] = (tarn_binding){info->outputs[output_count]->name};
    tarn_run_options options = {.struct_size = sizeof options, .timeout_ms = TIMEOUT_MS};
    if (is_success(
            tarn_session_run(session, &options, inputs, input_count, outputs, output_count))) {
        for (size_t i = 0; i < output_count; i++) {
            read_value(outputs[i].value);
            tarn_value_free(outputs[i].value);
        }
    }
    for (size_t i = given_count; i < input_count; i++)
        tarn_value_free(inputs[i].value);
}

void run_bounded(const uint8_t *model, size_t size, tarn_kernels kernels, const tarn_binding *given,
                 size_t given_count) {
    tarn_session_options options = TARN_SESSION_OPTIONS_INIT;
    options.threads = 1;
    options.kernels = kernels;
    options.storage = TARN_STORAGE_BORROW;
    options.memory_limit = MEMORY_LIMIT;
    tarn_session *session;
    if (!is_success(tarn_session_open_memory(model, size, &options, &session)))
        return;
    run(session, given, given_count);
    tarn_session_free(session);
}

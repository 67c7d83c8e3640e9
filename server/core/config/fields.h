/* What the readers of a configuration share. */
#ifndef TARN_SERVER_CORE_CONFIG_FIELDS_H
#define TARN_SERVER_CORE_CONFIG_FIELDS_H

#include "server/core/config/config.h"

/* Triton's, for a model that could have one and names none. */
enum { DEFAULT_MAX_BATCH = 4 };

/* These give 0, "" and an empty list for a field or a message that is absent. */
static inline int64_t number_in(const json_t *message, const char *field) {
    return json_integer_value(json_object_get(message, field));
}

static inline const char *text_in(const json_t *message, const char *field) {
    const char *text = json_string_value(json_object_get(message, field));
    return text ? text : "";
}

/* A field of one of the tree's messages, to blame. */
typedef struct place {
    const model_config *config;
    const json_t *message;
    const char *field;
} place;

#define misconfigured(at, why, ...) (blame(at, why, __VA_ARGS__), false)
__attribute__((format(printf, 3, 4))) void blame(place at, problem *why, const char *pattern, ...);

void add_warning(model_config *c, const problem *cause);

/* Reads the file that a field names, in `subfolder` of the model's. It may not lead out of that. */
bool read_named_file(place at, const char *subfolder, buffer *contents, problem *why);

/* With ANY before them if `batched`. */
bool read_dims(place at, bool batched, dim_list *dims, problem *why);

/* As after "TYPE_". */
static inline const char *config_type_name(const datatype *type) {
    return type->type == TARN_STRING ? "STRING" : type->name;
}

/* The message's data_type, if it has one, must be the port's. */
bool check_type(place at, const served_port *port, problem *why);

bool check_file_name(place at, problem *why);

#endif

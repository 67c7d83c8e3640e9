#include "server/core/config/fields.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "server/support/json_out.h"

void blame(place at, problem *why, const char *pattern, ...) {
    char cause[sizeof why->message];
    va_list arguments;
    va_start(arguments, pattern);
    vsnprintf(cause, sizeof cause, pattern, arguments);
    va_end(arguments);
    problem_set(why, FAULT_INVALID, CONFIG_FILE ":%d: %s",
                pbtxt_line(&at.config->text, at.message, at.field), cause);
}

void add_warning(model_config *c, const problem *cause) {
    json_object_set_new_nocheck(c->warnings, cause->message, json_null());
}

bool check_file_name(place at, problem *why) {
    const char *name = text_in(at.message, at.field);
    for (const char *part = name; *part; part += *part == '/') {
        size_t size = strcspn(part, "/");
        if (*name == '/' || (size == 2 && strncmp(part, "..", 2) == 0))
            return misconfigured(at, why, "%s must stay within the model's folder", at.field);
        part += size;
    }
    return true;
}

bool read_named_file(place at, const char *subfolder, buffer *contents, problem *why) {
    const char *name = text_in(at.message, at.field);
    char folder[PATH_MAX], path[PATH_MAX];
    problem cause = {.message = "the name is too long"};
    return check_file_name(at, why) &&
           ((join_path(folder, at.config->folder, subfolder) && join_path(path, folder, name) &&
             read_small_file(path, contents, &cause)) ||
            misconfigured(at, why, "%s \"%.100s\": %s", at.field, name, cause.message));
}

bool read_dims(place at, bool batched, dim_list *dims, problem *why) {
    const json_t *list = json_object_get(at.message, at.field);
    *dims = (dim_list){batched, {ANY}};
    for (size_t i = 0; i < json_array_size(list); i++) {
        if (dims->rank == MAX_TENSOR_RANK)
            return misconfigured(at, why, "there are more than %d dimensions", MAX_TENSOR_RANK);
        if ((dims->dims[dims->rank++] = json_integer_value(json_array_get(list, i))) < ANY)
            return misconfigured(at, why, "a dimension must be a size, or -1");
    }
    return true;
}

bool check_type(place at, const served_port *port, problem *why) {
    const char *given = text_in(at.message, at.field = "data_type");
    if (!port->type)
        return misconfigured(at, why, "\"%.100s\" is not a tensor of a protocol datatype",
                             port->name);
    if (!*given || strcmp(given, "TYPE_INVALID") == 0 ||
        strcmp(given + strlen("TYPE_"), config_type_name(port->type)) == 0)
        return true;
    return misconfigured(at, why, "\"%.100s\" is TYPE_%s in the model, not %s", port->name,
                         config_type_name(port->type), given);
}

/* The settings that concern a model as a whole. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "config.pb-c.h"
#include "server/core/config/fields.h"

/* A setting that Tarn does not follow. */
typedef struct lack {
    const char *within; /* NULL at the top */
    const char *field;
    const char *missing; /* NULL if the answers are the same without it */
} lack;

static const lack lacks[] = {
    {NULL, "ensemble_scheduling", "ensembles"},
    {NULL, "sequence_batching", "sequence batching"},
    {NULL, "batch_input", "ragged batches"},
    {NULL, "batch_output", "ragged batches"},
    {NULL, "model_operations", "libraries of operators"},
    {NULL, "model_repository_agents", "repository agents"},
    {"model_transaction_policy", "decoupled", "decoupled models"},
    {"input", "allow_ragged_batch", "ragged batches"},
    {"input", "is_shape_tensor", "shape tensors"},
    {"output", "is_shape_tensor", "shape tensors"},
    {"input", "is_non_linear_format_io", "non-linear formats"},
    {"output", "is_non_linear_format_io", "non-linear formats"},
    {NULL, "optimization"},
    {NULL, "parameters"},
    {NULL, "response_cache"},
    {NULL, "cc_model_filenames"},
    {NULL, "metric_tags"},
    {NULL, "model_metrics"},
    {NULL, "runtime"},
    {"dynamic_batching", "preserve_ordering"},
    {"dynamic_batching", "priority_queue_policy"},
    {"instance_group", "gpus"},
    {"instance_group", "host_policy"},
    {"instance_group", "passive"},
    {"instance_group", "profile"},
    {"instance_group", "rate_limiter"},
    {"instance_group", "secondary_devices"},
};

static bool is_set(const json_t *value) {
    return value && !json_is_false(value) && !(json_is_array(value) && !json_array_size(value)) &&
           !(json_is_string(value) && !json_string_length(value));
}

/* The first message that sets it, or NULL. */
static const json_t *find_use(const json_t *root, const lack *l) {
    const json_t *scope = l->within ? json_object_get(root, l->within) : root;
    for (size_t i = 0; i < json_array_size(scope); i++)
        if (is_set(json_object_get(json_array_get(scope, i), l->field)))
            return json_array_get(scope, i);
    return is_set(json_object_get(scope, l->field)) ? scope : NULL;
}

static void warn_of_tuning(model_config *c, const json_t *message, const char *field) {
    problem cause;
    blame((place){c, message, field}, &cause, "%s only tunes Triton, and is ignored", field);
    add_warning(c, &cause);
}

static const json_t *queue_policy(const model_config *c) {
    return json_object_get(json_object_get(c->text.root, "dynamic_batching"),
                           "default_queue_policy");
}

static bool delays_late_requests(const model_config *c) {
    return strcmp(text_in(queue_policy(c), "timeout_action"), "DELAY") == 0;
}

static bool screen(model_config *c, problem *why) {
    for (const lack *l = lacks; l < lacks + sizeof lacks / sizeof *lacks; l++) {
        const json_t *user = find_use(c->text.root, l);
        if (user && l->missing)
            return misconfigured(((place){c, user, l->field}), why, "%s: Tarn has no %s", l->field,
                                 l->missing);
        if (user)
            warn_of_tuning(c, user, l->field);
    }
    if (delays_late_requests(c))
        warn_of_tuning(c, queue_policy(c), "timeout_action");
    return true;
}

/* If the field is set. */
static bool must_be(const model_config *c, const char *field, const char *expected,
                    const char *reason, problem *why) {
    const char *given = text_in(c->text.root, field);
    return !*given || strcasecmp(given, expected) == 0 ||
           misconfigured(((place){c, c->text.root, field}), why,
                         "the %s is \"%.100s\", but %s \"%.100s\"", field, given, reason, expected);
}

static bool check_count(place at, problem *why) {
    return number_in(at.message, at.field) >= 0 ||
           misconfigured(at, why, "%s is negative", at.field);
}

bool config_parse(model_config *c, const char *name, const char *text, size_t size, problem *why) {
    problem cause;
    if (!pbtxt_parse(text, size, &pb__config__descriptor, &c->text, &cause))
        return refuse(why, cause.status, CONFIG_FILE ":%s", cause.message);
    if (!(c->warnings = json_object()))
        return no_memory(why);
    const json_t *root = c->text.root, *groups = json_object_get(root, "instance_group");
    for (size_t i = 0; i < json_array_size(groups); i++)
        if (!check_count((place){c, json_array_get(groups, i), "count"}, why))
            return false;
    return screen(c, why) && must_be(c, "name", name, "the folder is", why) &&
           must_be(c, "platform", "onnxruntime_onnx", "Tarn stands in only for", why) &&
           must_be(c, "backend", "onnxruntime", "Tarn stands in only for", why) &&
           check_count((place){c, root, "max_batch_size"}, why) &&
           check_file_name((place){c, root, "default_model_filename"}, why);
}

void config_free(model_config *c) {
    pbtxt_free(&c->text);
    json_decref(c->warnings);
}

static int newest_first(const void *a, const void *b) {
    int64_t x = *(const int64_t *)a, y = *(const int64_t *)b;
    return (x < y) - (x > y);
}

static bool holds(const buffer *numbers, int64_t number) {
    for (size_t i = 0; i < numbers->size / sizeof number; i++)
        if (((const int64_t *)numbers->data)[i] == number)
            return true;
    return false;
}

static bool choose_specific(place at, buffer *numbers, problem *why) {
    const json_t *list = json_object_get(at.message, at.field);
    if (!json_array_size(list) || json_array_size(list) > MAX_VERSIONS)
        return misconfigured(at, why, "the policy must name from 1 to %d versions", MAX_VERSIONS);
    buffer chosen = {0};
    bool any_exists = false;
    for (size_t i = 0; i < json_array_size(list); i++) {
        int64_t number = json_integer_value(json_array_get(list, i));
        any_exists |= holds(numbers, number);
        if (!holds(&chosen, number))
            buffer_add(&chosen, &number, sizeof number);
    }
    buffer_clear(numbers);
    *numbers = chosen;
    return any_exists || misconfigured(at, why, "no version that the policy names has a folder");
}

bool config_choose_versions(const model_config *c, buffer *numbers, problem *why) {
    const json_t *policy = json_object_get(c->text.root, "version_policy");
    const json_t *latest = json_object_get(policy, "latest"),
                 *specific = json_object_get(policy, "specific");
    if (specific)
        return choose_specific((place){c, specific, "versions"}, numbers, why);
    if (!latest || !numbers->size)
        return true;
    size_t kept = (size_t)number_in(latest, "num_versions") * sizeof(int64_t);
    qsort(numbers->data, numbers->size / sizeof(int64_t), sizeof(int64_t), newest_first);
    numbers->size = kept < numbers->size ? kept : numbers->size;
    return kept || misconfigured(((place){c, latest, "num_versions"}), why,
                                 "num_versions must be at least 1");
}

const char *config_model_file(const model_config *c) {
    const char *name = text_in(c->text.root, "default_model_filename");
    return *name ? name : MODEL_FILE;
}

void config_note_device(model_config *c, bool on_gpu) {
    const json_t *groups = json_object_get(c->text.root, "instance_group");
    for (size_t i = 0; i < json_array_size(groups); i++) {
        const json_t *group = json_array_get(groups, i);
        if (strcmp(text_in(group, "kind"), on_gpu ? "KIND_CPU" : "KIND_GPU") == 0) {
            problem cause;
            blame((place){c, group, "kind"}, &cause,
                  "kind is ignored, since --device chooses the device");
            add_warning(c, &cause);
            return;
        }
    }
}

int config_instances(const model_config *c) {
    const json_t *groups = json_object_get(c->text.root, "instance_group");
    int64_t total = 0;
    for (size_t i = 0; i < json_array_size(groups); i++) {
        int64_t count = number_in(json_array_get(groups, i), "count");
        total += count ? count : 1;
    }
    return total < INT_MAX ? (int)total : INT_MAX;
}

/* An hour, so that sums of times cannot overflow. */
static int64_t duration_in(const json_t *message, const char *field) {
    const int64_t longest = 3600000000;
    return number_in(message, field) < longest ? number_in(message, field) : longest;
}

void config_schedule(const model_config *c, const signature *s, schedule *plan) {
    const json_t *batching = json_object_get(c->text.root, "dynamic_batching");
    if (batching) {
        const json_t *preferred = json_object_get(batching, "preferred_batch_size");
        for (size_t i = 0; i < MAX_PREFERRED; i++)
            plan->preferred[i] = json_integer_value(json_array_get(preferred, i));
        plan->max_batch = s->max_rows ? s->max_rows : DEFAULT_MAX_BATCH;
        plan->batch_wait_us = duration_in(batching, "max_queue_delay_microseconds");
        plan->default_priority = (uint64_t)number_in(batching, "default_priority_level");
        plan->max_waiting = number_in(queue_policy(c), "max_queue_size");
        plan->timeout_us = delays_late_requests(c)
                               ? 0
                               : duration_in(queue_policy(c), "default_timeout_microseconds");
    }
    if (s->max_rows && plan->max_batch > s->max_rows)
        plan->max_batch = s->max_rows;
    if (!s->batchable)
        plan->max_batch = 0;
}

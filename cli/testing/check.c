#include <dirent.h>
#include <errno.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/support/files.h"
#include "cli/support/model.h"
#include "cli/support/report.h"
#include "cli/support/text.h"
#include "cli/testing/cases.h"
#include "cli/testing/compare.h"

static const tolerance onnx_tolerance = {.relative = 1e-3, .absolute = 1e-7};

static bool read_limit(const json_t *root, const char *key, double *limit) {
    const json_t *value = json_object_get(root, key);
    if (!value)
        return true;
    *limit = json_number_value(value);
    return (json_is_number(value) && *limit >= 0) || fail("%s must be a number, 0 or more", key);
}

static bool read_tolerance(const char *folder, tolerance *limit) {
    char *path = format("%s/data.json", folder);
    bool ok = true;
    *limit = onnx_tolerance;
    if (access(path, F_OK) == 0) {
        json_error_t error;
        json_t *root = json_load_file(path, 0, &error);
        if (!root)
            ok = fail("line %d: %s", error.line, error.text);
        else if (!json_is_object(root))
            ok = fail("expected an object");
        else
            ok = read_limit(root, "rtol", &limit->relative) &&
                 read_limit(root, "atol", &limit->absolute);
        json_decref(root);
    }
    free(path);
    return ok || fail_in("data.json");
}

/* How many of ROLE_0.pb, ROLE_1.pb and so on there are. */
static size_t count_files(const char *set, const char *role) {
    for (size_t count = 0;; count++) {
        char *path = format("%s/%s_%zu.pb", set, role, count);
        bool found = access(path, F_OK) == 0;
        free(path);
        if (!found)
            return count;
    }
}

static bool read_value(const char *set, const char *role, size_t index, tarn_kind kind,
                       tarn_value **value) {
    char *path = format("%s/%s_%zu.pb", set, role, index);
    file_bytes file;
    bool ok =
        read_file(path, &file) && (check(tarn_value_decode(kind, file.data, file.size, value)) ||
                                   fail_in("%s_%zu.pb", role, index));
    free(file.data);
    free(path);
    return ok;
}

static bool check_output(const model *m, const char *set, size_t index, tolerance limit) {
    tarn_value *expected = NULL;
    bool ok = read_value(set, "output", index, m->info->outputs[index]->kind, &expected) &&
              (compare_values(m->outputs[index].value, expected, limit) ||
               fail_in("output \"%s\"", m->outputs[index].name));
    tarn_value_free(expected);
    return ok;
}

static bool check_data_set(model *m, const char *set, tolerance limit) {
    size_t inputs = count_files(set, "input"), outputs = count_files(set, "output");
    if (inputs > m->info->input_count)
        return fail("has %zu input file%s; the model takes %zu", inputs, plural(inputs),
                    m->info->input_count);
    if (outputs != m->info->output_count)
        return fail("has %zu output file%s; the model gives %zu", outputs, plural(outputs),
                    m->info->output_count);
    model_drop_inputs(m);
    model_drop_outputs(m);
    bool ok = true;
    for (size_t i = 0; ok && i < inputs; i++)
        ok = read_value(set, "input", i, m->info->inputs[i]->kind, &m->inputs[i].value);
    ok = ok && model_run(m, NULL);
    for (size_t i = 0; ok && i < outputs; i++)
        ok = check_output(m, set, i, limit);
    return ok;
}

static bool check_data_sets(const char *folder, struct dirent **sets, int count,
                            const settings *s) {
    char *path = format("%s/model.onnx", folder);
    tolerance limit;
    model m = {0};
    bool ok = read_tolerance(folder, &limit) && model_open(path, s, &m);
    for (int i = 0; ok && i < count; i++) {
        char *set = format("%s/%s", folder, sets[i]->d_name);
        ok = check_data_set(&m, set, limit) || fail_in("%s", sets[i]->d_name);
        free(set);
    }
    model_close(&m);
    free(path);
    return ok;
}

/* The report names the case, so its folder is only noise in the library's message. */
static void drop_folder_from_failure(const char *folder) {
    char *path = format("%s/model.onnx", folder);
    const char *message = last_failure(), *at = strstr(message, path);
    if (at)
        set_failure("%.*s%s", (int)(at - message), message, at + strlen(folder) + 1);
    free(path);
}

static int is_data_set(const struct dirent *entry) {
    return strncmp(entry->d_name, "test_data_set_", strlen("test_data_set_")) == 0;
}

verdict check_case(const char *folder, const settings *s) {
    struct dirent **sets;
    int count = scandir(folder, &sets, is_data_set, versionsort);
    if (count < 0) {
        set_failure("%s", strerror(errno));
        return FAILED;
    }
    verdict result = SKIPPED;
    if (count == 0)
        set_failure("there is no test_data_set_* folder");
    else
        result = check_data_sets(folder, sets, count, s) ? PASSED : FAILED;
    drop_folder_from_failure(folder);
    for (int i = 0; i < count; i++)
        free(sets[i]);
    free(sets);
    return result;
}

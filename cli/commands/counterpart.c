#include "cli/commands/counterpart.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/commands/output_dir.h"
#include "cli/formats/npy.h"
#include "cli/formats/npz.h"
#include "cli/support/report.h"
#include "cli/support/values.h"

tarn_session_options repeatable_options(const settings *s) {
    tarn_session_options options = session_options(s);
    options.seed = 1;
    return options;
}

/* Changes the options, if the word names a family of kernels or a device. */
static bool read_word(const char *word, tarn_session_options *options) {
    int choice;
    if (parse_choice(&(flag){.value = "auto|onednn|native|reference"}, word, &choice)) {
        options->kernels = (tarn_kernels)choice;
        options->device = TARN_DEVICE_CPU;
    } else if (parse_choice(&(flag){.value = "cpu|cuda"}, word, &choice)) {
        options->device = (tarn_device)choice;
    } else {
        return false;
    }
    return true;
}

static bool is_saved(const char *path) {
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return access(path, F_OK) == 0 && S_ISDIR(status.st_mode);
    char start[8];
    FILE *stream = fopen(path, "rb");
    file_bytes file = {start, stream ? fread(start, 1, sizeof start, stream) : 0};
    if (stream)
        fclose(stream);
    return is_zip(file) || starts_with(file, NPY_MAGIC);
}

bool is_against_model(const settings *s) {
    return !read_word(s->against, &(tarn_session_options){0}) && !is_saved(s->against);
}

static bool add_saved(counterpart *c, const char *name, file_bytes file) {
    c->saved = grow(c->saved, c->saved_count, sizeof *c->saved);
    c->saved[c->saved_count] = (tarn_binding){format("%s", name)};
    return npy_decode(file, &c->saved[c->saved_count++].value);
}

/* Two names may lead to one file, which then is the first's. */
static bool read_from_folder(counterpart *c, const char *folder, const char *name, json_t *taken) {
    char *stem = safe_stem(name), *path = format("%s/%s.npy", folder, stem);
    file_bytes file = {0};
    bool ok = json_object_get(taken, stem) || access(path, F_OK) != 0 ||
              (read_file(path, &file) && (add_saved(c, name, file) || fail_in("%s", path)));
    json_object_set_new(taken, stem, json_true());
    free(file.data);
    free(path);
    free(stem);
    return ok;
}

static bool read_folder(counterpart *c, const char *folder, const model *ours,
                        const recording *nodes) {
    json_t *taken = json_object();
    size_t outputs = ours->info->output_count;
    bool ok = true;
    for (size_t i = 0; ok && i < outputs + nodes->count; i++)
        ok = read_from_folder(
            c, folder, i < outputs ? ours->outputs[i].name : nodes->tensors[i - outputs].name,
            taken);
    json_decref(taken);
    return ok;
}

/* numpy.savez calls the arrays that it is given in order arr_0, arr_1 and so on. */
static bool add_array(counterpart *c, const npz_entry *e, const model *ours,
                      const recording *nodes) {
    const recorded_tensor *inner = recording_find(nodes, e->name, 0);
    const char *name = inner ? inner->name : NULL;
    for (size_t i = 0; !name && i < ours->info->output_count; i++) {
        char *numbered = format("arr_%zu", i);
        if (strcmp(e->name, numbered) == 0 || strcmp(e->name, ours->outputs[i].name) == 0)
            name = ours->outputs[i].name;
        free(numbered);
    }
    if (!name)
        report("note: the model has no tensor \"%s\" to compare", e->name);
    return !name || add_saved(c, name, e->file) || fail_in("array \"%s\"", e->name);
}

static bool read_saved(counterpart *c, const char *path, const model *ours,
                       const recording *nodes) {
    struct stat status;
    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        return read_folder(c, path, ours, nodes);
    file_bytes file;
    if (!read_file(path, &file))
        return false;
    npz archive = {0};
    bool ok = is_zip(file) ? npz_unpack(file, &archive)
                           : !ours->info->output_count || add_saved(c, ours->outputs[0].name, file);
    for (size_t i = 0; ok && i < archive.count; i++)
        ok = add_array(c, &archive.entries[i], ours, nodes);
    npz_free(&archive);
    free(file.data);
    return ok || fail_in("%s", path);
}

bool counterpart_open(const settings *s, const model *ours, const recording *nodes,
                      counterpart *c) {
    tarn_session_options options = repeatable_options(s);
    bool is_word = read_word(s->against, &options);
    if (!is_word && is_saved(s->against))
        return read_saved(c, s->against, ours, nodes);
    if (!is_word && strcmp(s->against, "-") != 0 && access(s->against, F_OK) != 0)
        return fail("--against %s: there is no such file, and it is none of reference, native, "
                    "onednn, auto, cpu and cuda",
                    s->against);
    const char *path = is_word ? ours->path : s->against;
    if (!is_word)
        options.external_data_dir = NULL;
    return model_open_with(path, options, &c->model) && model_run_on(&c->model, ours, NULL) &&
           record_model(path, options, ours, !is_word, &c->nodes);
}

void counterpart_free(counterpart *c) {
    model_close(&c->model);
    recording_free(&c->nodes);
    for (size_t i = 0; i < c->saved_count; i++) {
        free((char *)c->saved[i].name);
        tarn_value_free(c->saved[i].value);
    }
    free(c->saved);
}

static const tarn_value *find(const tarn_binding *bindings, size_t count, const char *name) {
    for (size_t i = 0; i < count; i++)
        if (strcmp(bindings[i].name, name) == 0)
            return bindings[i].value;
    return NULL;
}

const tarn_value *counterpart_output(const counterpart *c, const model *ours, size_t index) {
    const char *name = ours->outputs[index].name;
    if (!c->model.info)
        return find(c->saved, c->saved_count, name);
    size_t count = c->model.info->output_count;
    const tarn_value *named = find(c->model.outputs, count, name);
    return named || count != ours->info->output_count ? named : c->model.outputs[index].value;
}

bool counterpart_tensor(const counterpart *c, const recording *nodes, const recorded_tensor *ours,
                        tarn_value **value) {
    *value = NULL;
    const recorded_tensor *t = recording_find(&c->nodes, ours->name, ours->turn);
    if (t)
        return recording_value(&c->nodes, recording_like(&c->nodes, t, nodes), value);
    const tarn_value *saved = ours->turn ? NULL : find(c->saved, c->saved_count, ours->name);
    return !holds_real_numbers(saved) ||
           check(tarn_tensor_wrap(tarn_value_dtype(saved), tarn_tensor_dims(saved),
                                  tarn_tensor_rank(saved), tarn_tensor_data(saved), value));
}

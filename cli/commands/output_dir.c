#include "cli/commands/output_dir.h"

#include <ctype.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "cli/formats/npy.h"
#include "cli/support/input_guard.h"
#include "cli/support/report.h"
#include "cli/support/text.h"
#include "cli/support/values.h"

enum { MAX_STEM = 200 }; /* leaves room for suffixes in a 255-byte file name */

static bool is_safe(uint32_t code, bool first) {
    if (code >= 0x80)
        return !is_control(code);
    return isalnum((int)code) || code == '_' || (!first && (code == '.' || code == '-'));
}

char *safe_stem(const char *name) {
    char *stem = allocate(MAX_STEM + 4, 1), *end = stem;
    for (size_t at = 0, size = strlen(name); at < size && end - stem < MAX_STEM;) {
        uint32_t code;
        size_t length = utf8_decode(name + at, size - at, &code);
        if (length && is_safe(code, at == 0))
            end = mempcpy(end, name + at, length);
        else
            *end++ = '_';
        at += length ? length : 1;
    }
    if (end == stem)
        *end = '_';
    return stem;
}

/* Returns `stem`, or else the first free one of stem_2, stem_3 and so on. `taken` is a hash table
 * from each stem in use to the last number tried after it. */
static char *claim(json_t *taken, const char *stem) {
    char *unique = format("%s", stem);
    json_t *number = json_object_get(taken, stem);
    while (json_object_get(taken, unique)) {
        json_integer_set(number, json_integer_value(number) + 1);
        free(unique);
        unique = format("%s_%" JSON_INTEGER_FORMAT, stem, json_integer_value(number));
    }
    json_object_set_new(taken, unique, json_integer(1));
    return unique;
}

/* What is done with each tensor and the path of its file. */
typedef bool file_action(const char *path, const tarn_value *tensor);

typedef struct visit {
    const char *folder;
    file_action *act;
    json_t *taken;
} visit;

static bool check_tensor(const char *path, const tarn_value *tensor) {
    (void)tensor;
    return may_write(path);
}

static bool save_tensor(const char *path, const tarn_value *tensor) {
    tarn_dtype type = tarn_value_dtype(tensor);
    bool ok = npy_write(path, tensor);
    if (ok && npy_stored_type(type) != type)
        report("note: %s: NumPy has no %s; saved as %s", path, tarn_dtype_name(type),
               tarn_dtype_name(npy_stored_type(type)));
    return ok;
}

static bool visit_tensor(const visit *v, const char *stem, const tarn_value *tensor) {
    char *path = format("%s/%s.npy", v->folder, stem);
    bool ok = v->act(path, tensor);
    free(path);
    return ok;
}

static bool visit_map(const visit *v, const char *stem, const tarn_value *map) {
    char *wanted = format("%s.keys", stem), *keys_stem = claim(v->taken, wanted);
    bool ok = visit_tensor(v, stem, tarn_map_values(map)) &&
              visit_tensor(v, keys_stem, tarn_map_keys(map));
    free(keys_stem);
    free(wanted);
    return ok;
}

static bool visit_value(const visit *v, const char *stem, const tarn_value *value) {
    if (tarn_value_kind(value) == TARN_TENSOR)
        return visit_tensor(v, stem, value);
    if (is_map(tarn_value_kind(value)))
        return visit_map(v, stem, value);
    bool ok = true;
    for (size_t i = 0; ok && i < tarn_value_item_count(value); i++) {
        char *wanted = format("%s.%zu", stem, i), *item_stem = claim(v->taken, wanted);
        ok = visit_tensor(v, item_stem, tarn_value_item(value, i));
        free(item_stem);
        free(wanted);
    }
    return ok;
}

/* A stem for each output. Those whose names need no change choose first, and so keep them. */
static char **choose_stems(const model *m, json_t *taken) {
    char **stems = allocate(m->info->output_count, sizeof *stems);
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < m->info->output_count; i++) {
            char *stem = safe_stem(m->outputs[i].name);
            if (!stems[i] && (pass == 1 || strcmp(stem, m->outputs[i].name) == 0))
                stems[i] = claim(taken, stem);
            free(stem);
        }
    }
    return stems;
}

static void note_naming(const char *name, const char *stem, const tarn_value *value) {
    bool tensor = tarn_value_kind(unwrap_map(value)) == TARN_TENSOR;
    if (!tensor && tarn_value_item_count(value) == 0)
        report("note: output \"%s\" is empty, and has no file", name);
    else if (strcmp(stem, name) != 0)
        report("note: output \"%s\" is saved as %s%s.npy", name, stem, tensor ? "" : ".*");
}

static bool visit_outputs(const model *m, const char *folder, file_action *act) {
    visit v = {folder, act, json_object()};
    char **stems = choose_stems(m, v.taken);
    bool ok = true;
    for (size_t i = 0; i < m->info->output_count; i++) {
        const tarn_value *value = unwrap_optional(m->outputs[i].value);
        ok = ok && visit_value(&v, stems[i], value);
        if (ok && act == save_tensor)
            note_naming(m->outputs[i].name, stems[i], value);
        free(stems[i]);
    }
    free(stems);
    json_decref(v.taken);
    return ok;
}

bool save_outputs(const model *m, const char *folder) {
    /* The folders come first, as "new/.." leads nowhere until then. */
    return make_folders(folder) && visit_outputs(m, folder, check_tensor) &&
           visit_outputs(m, folder, save_tensor);
}

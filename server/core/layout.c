#include "server/core/layout.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#include "server/support/json_out.h"

#define SUFFIX ".onnx"

/* One visible component of a path, so it cannot lead out of the repository. */
static bool is_model_name(const char *name) {
    for (const unsigned char *c = (const unsigned char *)name; *c; c++)
        if (*c == '/' || *c < 0x20 || *c == 0x7F)
            return false;
    return *name && *name != '.' && strlen(name) <= NAME_MAX && is_utf8(name);
}

/* Where it starts, or NULL. */
static char *find_suffix(const char *name) {
    char *dot = strrchr(name, '.');
    return dot && strcasecmp(dot, SUFFIX) == 0 ? dot : NULL;
}

static bool has_folder(const char *parent, const char *name) {
    char path[PATH_MAX];
    return join_path(path, parent, name) && is_folder(path);
}

static bool has_version(const char *path) {
    DIR *folder = opendir(path);
    bool found = false;
    for (struct dirent *item; folder && !found && (item = readdir(folder));)
        found = version_number(item->d_name) >= 0 && has_folder(path, item->d_name);
    if (folder)
        closedir(folder);
    return found;
}

/* False for an entry that cannot be a model. */
static bool source_at(const char *folder, const char *entry, model_source *source) {
    if (!is_model_name(entry) || !join_path(source->path, folder, entry))
        return false;
    snprintf(source->name, sizeof source->name, "%s", entry);
    source->is_file = !is_folder(source->path);
    char *suffix = source->is_file ? find_suffix(source->name) : NULL;
    if (suffix)
        *suffix = '\0';
    return suffix || !source->is_file;
}

static bool is_flat(const char *path, DIR *folder) {
    bool has_files = false;
    model_source source;
    for (struct dirent *item; (item = readdir(folder));) {
        if (!source_at(path, item->d_name, &source))
            continue;
        if (!source.is_file && has_version(source.path))
            return false;
        has_files |= source.is_file;
    }
    return has_files;
}

static bool visit_folder(const char *path, const model_visitor *visitor, problem *why) {
    DIR *folder = opendir(path);
    if (!folder)
        return refuse(why, FAULT_INTERNAL, "cannot read the repository: %s", strerror(errno));
    bool flat = is_flat(path, folder), ok = true;
    rewinddir(folder);
    model_source source = {0};
    for (struct dirent *item; ok && (item = readdir(folder));) {
        if (!source_at(path, item->d_name, &source))
            continue;
        if (source.is_file == flat)
            ok = visitor->found(visitor->user, &source, why);
        else if (source.is_file && visitor->skipped)
            visitor->skipped(visitor->user, source.path,
                             "it lies beside folders of versions; name it as a path of its own");
    }
    closedir(folder);
    return ok;
}

bool layout_visit(const char *path, const model_visitor *visitor, problem *why) {
    struct stat about;
    if (stat(path, &about) != 0 || S_ISDIR(about.st_mode))
        return visit_folder(path, visitor, why);
    model_source source = {.is_file = true, .is_named = true};
    snprintf(source.path, sizeof source.path, "%s", path);
    snprintf(source.name, sizeof source.name, "%s", basename(path));
    char *suffix = find_suffix(source.name);
    if (suffix)
        *suffix = '\0';
    return is_model_name(source.name) ? visitor->found(visitor->user, &source, why)
                                      : invalid(why, "the file's name cannot be a model's name");
}

static bool read_config(const model_source *source, const char *file, model_config *config,
                        problem *why) {
    char path[PATH_MAX];
    buffer text = {.limit = MAX_CONFIG_BYTES};
    problem cause = {.message = "the name is too long"};
    bool ok = ((join_path(path, source->path, file) && read_small_file(path, &text, &cause)) ||
               invalid(why, CONFIG_FILE ": %s", cause.message)) &&
              config_parse(config, source->name, text.data, text.size, why);
    buffer_clear(&text);
    return ok;
}

bool layout_read_model(const model_source *source, model_config *config, buffer *numbers,
                       problem *why) {
    *config = (model_config){source->path};
    if (source->is_file) {
        buffer_add(numbers, &(int64_t){1}, sizeof(int64_t));
        return buffer_is_sound(numbers, "it", why);
    }
    DIR *folder = opendir(source->path);
    if (!folder)
        return invalid(why, "cannot read its folder: %s", strerror(errno));
    char file[NAME_MAX + 1] = "";
    for (struct dirent *item; (item = readdir(folder));) {
        int64_t number = version_number(item->d_name);
        if (number >= 0 && has_folder(source->path, item->d_name))
            buffer_add(numbers, &number, sizeof number);
        if (strcasecmp(item->d_name, CONFIG_FILE) == 0 && strcmp(file, CONFIG_FILE) != 0)
            snprintf(file, sizeof file, "%s", item->d_name);
    }
    closedir(folder);
    if ((*file && !read_config(source, file, config, why)) ||
        !config_choose_versions(config, numbers, why) || !buffer_is_sound(numbers, "it", why))
        return false;
    if (numbers->size > MAX_VERSIONS * sizeof(int64_t))
        return invalid(why, "it has more than %d versions", MAX_VERSIONS);
    return numbers->size > 0 || invalid(why, "it has no version, such as 1/" MODEL_FILE);
}

bool layout_version_file(const model_source *source, const model_config *config, int64_t number,
                         char path[PATH_MAX]) {
    if (source->is_file)
        return snprintf(path, PATH_MAX, "%s", source->path) < PATH_MAX;
    char named[PATH_MAX];
    if (snprintf(named, sizeof named, "%s/%" PRId64 "/%s", source->path, number,
                 config_model_file(config)) >= PATH_MAX)
        return false;
    /* A graph whose weights lie beside it has a folder of that name. */
    return snprintf(path, PATH_MAX, "%s%s", named, is_folder(named) ? "/" MODEL_FILE : "") <
           PATH_MAX;
}

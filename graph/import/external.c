/* Weights in files beside the model. A downloaded model must not be able to read any other file. */
#include "graph/import/tensors.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

static const char *entry(const Onnx__TensorProto *proto, const char *key) {
    for (size_t i = 0; i < proto->n_external_data; i++) {
        if (!strcmp(or_empty(proto->external_data[i]->key), key))
            return or_empty(proto->external_data[i]->value);
    }
    return NULL;
}

static tarn_status *size_entry(const Onnx__TensorProto *proto, const char *key, size_t *size) {
    const char *text = entry(proto, key);
    if (!text)
        return NULL;
    char *end;
    errno = 0;
    long long number = strtoll(text, &end, 10);
    REQUIRE(!errno && end != text && !*end && number >= 0, "%s \"%s\" is not a size", key, text);
    *size = (size_t)number;
    return NULL;
}

static bool climbs_out(const char *location) {
    int depth = 0;
    for (const char *part = location; *part && depth >= 0; part += *part == '/') {
        size_t length = strcspn(part, "/");
        if (length == 2 && !strncmp(part, "..", 2))
            depth--;
        else if (length > 1 || (length == 1 && *part != '.'))
            depth++;
        part += length;
    }
    return *location == '/' || depth < 0;
}

static bool lies_under(const char *path, const char *folder, size_t length) {
    return length <= 1 || (!strncmp(path, folder, length) && path[length] == '/');
}

/* Model caches link the model and its data into one folder of blobs, so the folder that the model
 * file really lies in counts too. */
static tarn_status *locate(const model_source *source, const char *location, char *path) {
    char joined[PATH_MAX], folder[PATH_MAX];
    REQUIRE(!climbs_out(location), "the location is outside the model's folder");
    REQUIRE(snprintf(joined, sizeof joined, "%s/%s", source->folder, location) < PATH_MAX,
            "the location is too long");
    if (!realpath(source->folder, folder) || !realpath(joined, path))
        return fail_errno();
    const char *real = source->real_path;
    REQUIRE(lies_under(path, folder, strlen(folder)) ||
                (real && lies_under(path, real, (size_t)(strrchr(real, '/') - real))),
            "the location links to a file outside the model's folder");
    return NULL;
}

typedef struct external_file {
    file file; /* as it was first found */
    file open; /* while it is the source's open_file */
    size_t bytes_read;
} external_file;

/* A model may have more files than a process may keep open. */
void close_external_data(model_source *source) {
    if (source->open_file)
        file_close(&source->open_file->open);
    source->open_file = NULL;
}

static tarn_status *add_file(model_source *source, const char *path, external_file **f) {
    char *key = region_text(&source->memory, path, strlen(path));
    if (!key)
        return out_of_memory();
    NEW(&source->memory, *f, 1);
    TRY(list_append(&source->memory, &source->paths, key));
    return map_put_name(&source->memory, &source->files, key, *f);
}

static tarn_status *open_location(model_source *source, const char *location, external_file **f) {
    char path[PATH_MAX];
    TRY(locate(source, location, path));
    *f = map_get_name(&source->files, path);
    if (*f && (*f == source->open_file || (*f)->file.bytes))
        return NULL;
    bool is_new = !*f;
    if (is_new)
        TRY(add_file(source, path, f));
    close_external_data(source);
    source->open_file = *f;
    TRY(file_open(path, &(*f)->open));
    if (is_new && source->constants.in_place)
        TRY(file_map(&source->memory, &(*f)->open));
    if (is_new)
        (*f)->file = (*f)->open;
    return NULL;
}

static tarn_status *read_range(model_source *source, const char *location, size_t offset,
                               size_t size, void **bytes) {
    external_file *f;
    TRY(open_location(source, location, &f));
    size_t file_size = f->file.size;
    REQUIRE(offset <= file_size && size <= file_size - offset,
            "the file is cut short: it has %zu bytes, and %zu are needed at offset %zu", file_size,
            size, offset);
    f->bytes_read += size;
    if (f->bytes_read > MAX_EXTERNAL_OVERLAP * file_size)
        return fail(TARN_LIMIT_EXCEEDED,
                    "its tensors overlap, past the limit of %d times the file's size",
                    MAX_EXTERNAL_OVERLAP);
    TRY(constants_read(&source->constants, &f->open, offset, size, bytes));
    return file_check_unchanged(&f->open, &f->file);
}

/* Tied weights share a range. A second import finds every range here, and opens no file. */
static tarn_status *read_location(model_source *source, const Onnx__TensorProto *proto,
                                  const char *location, size_t size, void **bytes) {
    if (!source->folder)
        return fail(TARN_INVALID_ARGUMENT, "no folder to look in; set external_data_dir");
    size_t offset = 0, length = size;
    TRY(size_entry(proto, "offset", &offset));
    TRY(size_entry(proto, "length", &length));
    REQUIRE(length == size, "the length is %zu bytes; the type and shape need %zu", length, size);
    REQUIRE(strlen(location) < PATH_MAX, "the location is too long");
    char key[PATH_MAX + 64];
    int key_size = snprintf(key, sizeof key, "%zu %zu %s", offset, size, location);
    *bytes = map_get_name(&source->ranges, key);
    if (*bytes)
        return NULL;
    const char *kept_key = region_text(&source->memory, key, (size_t)key_size);
    if (!kept_key)
        return out_of_memory();
    TRY(read_range(source, location, offset, size, bytes));
    return map_put_name(&source->memory, &source->ranges, kept_key, *bytes);
}

tarn_status *read_external_data(model_source *source, const Onnx__TensorProto *proto, size_t size,
                                void **bytes) {
    const char *location = entry(proto, "location");
    REQUIRE(location && *location, "external data has no location");
    return status_prefix(read_location(source, proto, location, size, bytes),
                         "external data \"%s\"", location);
}

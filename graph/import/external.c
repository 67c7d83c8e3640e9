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

static tarn_status *open_once(tensor_reader *r, const char *location, file_view **file) {
    char path[PATH_MAX];
    TRY(locate(r->source, location, path));
    *file = map_get_name(&r->open_files, path);
    if (*file)
        return NULL;
    const char *key = region_text(r->memory, path, strlen(path));
    if (!key)
        return out_of_memory();
    NEW(r->memory, *file, 1);
    TRY(file_open(r->memory, path, r->source->copy_files, *file));
    TRY(list_append(r->memory, r->files, *file));
    return map_put_name(r->memory, &r->open_files, key, *file);
}

static tarn_status *read_location(tensor_reader *r, const Onnx__TensorProto *proto,
                                  const char *location, size_t size, const uint8_t **bytes) {
    if (!r->source || !r->source->folder)
        return fail(TARN_INVALID_ARGUMENT, "no folder to look in; set external_data_dir");
    size_t offset = 0, length = size;
    TRY(size_entry(proto, "offset", &offset));
    TRY(size_entry(proto, "length", &length));
    REQUIRE(length == size, "the length is %zu bytes; the type and shape need %zu", length, size);
    file_view *file;
    TRY(open_once(r, location, &file));
    REQUIRE(offset <= file->size && size <= file->size - offset,
            "the file is cut short: it has %zu bytes, and %zu are needed at offset %zu", file->size,
            size, offset);
    *bytes = file->bytes + offset;
    return NULL;
}

tarn_status *read_external_data(tensor_reader *r, const Onnx__TensorProto *proto, size_t size,
                                const uint8_t **bytes) {
    const char *location = entry(proto, "location");
    REQUIRE(location && *location, "external data has no location");
    return status_prefix(read_location(r, proto, location, size, bytes), "external data \"%s\"",
                         location);
}

#include "graph/import/source.h"

#include <limits.h>
#include <onnx/onnx-data.pb-c.h>
#include <stdlib.h>

void source_init(model_source *source, bool in_place) {
    *source = (model_source){0};
    constants_init(&source->constants, in_place);
}

void source_free(model_source *source) {
    outline_free(&source->outline);
    constants_free(&source->constants);
    region_free(&source->memory);
}

/* Names the files that people most often mistake for a model. */
static tarn_status *check_signature(const file *f) {
    static const struct {
        const char *start;
        const char *what;
    } others[] = {
        {"version https://git-lfs",
         "a Git LFS pointer, not a model; fetch the file with `git lfs pull`"},
        {"PK\x03\x04", "a zip archive, such as a PyTorch checkpoint, not an ONNX model"},
        {"\x1F\x8B", "a gzip archive, not an ONNX model; unpack it first"},
        {"<!DOCTYPE", "a web page, not an ONNX model"},
    };
    REQUIRE(f->size, "the file is empty");
    char start[32] = "";
    TRY(file_read(f, 0, f->size < sizeof start ? f->size : sizeof start, start));
    for (size_t i = 0; i < COUNT_OF(others); i++)
        REQUIRE(memcmp(start, others[i].start, strlen(others[i].start)) != 0, "this is %s",
                others[i].what);
    return NULL;
}

static tarn_status *keep_text(model_source *source, const char *text, size_t length,
                              const char **copy) {
    *copy = region_text(&source->memory, text, length);
    return *copy ? NULL : out_of_memory();
}

static tarn_status *read_model(model_source *source, const file *f, const char *folder) {
    if (folder)
        TRY(keep_text(source, folder, strlen(folder), &source->folder));
    TRY(check_signature(f));
    return outline_read(&onnx__model_proto__descriptor, f, &source->constants, &source->outline);
}

static tarn_status *find_folders(model_source *source, const char *path) {
    char real[PATH_MAX];
    if (realpath(path, real))
        TRY(keep_text(source, real, strlen(real), &source->real_path));
    const char *slash = strrchr(path, '/');
    return slash ? keep_text(source, path, (size_t)(slash + 1 - path), &source->folder)
                 : keep_text(source, ".", 1, &source->folder);
}

tarn_status *source_read_path(model_source *source, const char *path, const char *folder) {
    TRY(find_folders(source, path));
    file f;
    tarn_status *status = file_open(path, &f);
    if (!status && source->constants.in_place && f.size <= MAX_MODEL_BYTES)
        status = file_map(&source->memory, &f);
    if (!status)
        status = read_model(source, &f, folder);
    file_close(&f);
    return status;
}

tarn_status *source_read_memory(model_source *source, const void *bytes, size_t size,
                                const char *folder) {
    file f = file_in_memory(bytes, size);
    return read_model(source, &f, folder);
}

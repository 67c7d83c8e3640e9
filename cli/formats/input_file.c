#include "cli/formats/input_file.h"

#include <stdlib.h>
#include <string.h>

#include "cli/formats/image_input.h"
#include "cli/formats/map_input.h"
#include "cli/formats/npy.h"
#include "cli/formats/picture.h"
#include "cli/support/report.h"
#include "cli/support/values.h"

/* Files that people pass by mistake. */
static const struct {
    const char *magic, *advice;
} mistakes[] = {
    {"PK\x03\x04", "is a zip archive, such as .npz or .pt; save one array with numpy.save"},
    {"version https://git-lfs", "is a Git LFS pointer, not the data; run 'git lfs pull'"},
    {"GIF8", "is a GIF picture; convert it to PNG or JPEG"},
    {"RIFF", "is a RIFF file, such as WebP or WAV; convert it to PNG, JPEG or .npy"},
};

static bool decode_proto(file_bytes file, const tarn_port *port, tarn_value **value) {
    static const char *const messages[] = {"TensorProto", "SequenceProto", "OptionalProto"};
    for (size_t i = 0; i < sizeof mistakes / sizeof *mistakes; i++)
        if (starts_with(file, mistakes[i].magic))
            return fail("%s", mistakes[i].advice);
    if (file.size == 0 && port->kind == TARN_TENSOR)
        return fail("the file is empty");
    return check(tarn_value_decode(port->kind, file.data, file.size, value)) ||
           fail_in("is not .npy, PNG or JPEG, and fails as a %s", messages[port->kind]);
}

/* NumPy makes float64 unless told otherwise, and cannot store bfloat16 and the like at all. Any
 * other difference is the user's to resolve. */
static bool should_convert(tarn_dtype stored, tarn_dtype wanted) {
    return stored != wanted && (stored == TARN_FLOAT64 || stored == TARN_FLOAT32) &&
           npy_stored_type(wanted) == TARN_FLOAT32;
}

static bool convert_for_port(const char *path, const tarn_port *port, tarn_value **tensor) {
    tarn_value *stored = *tensor;
    tarn_dtype type = tarn_value_dtype(stored);
    if (!should_convert(type, port->type))
        return true;
    report("note: %s: converted from %s to %s for input \"%s\"", path, tarn_dtype_name(type),
           tarn_dtype_name(port->type), port->name);
    *tensor = NULL;
    bool ok = check(tarn_tensor_create(port->type, tarn_tensor_dims(stored),
                                       tarn_tensor_rank(stored), NULL, tensor)) &&
              check(tarn_convert(type, tarn_tensor_data(stored), port->type,
                                 tarn_tensor_data(*tensor), tarn_tensor_count(stored)));
    tarn_value_free(stored);
    return ok;
}

static bool wrap_in_optional(tarn_value **value) {
    tarn_value *item = *value;
    *value = NULL;
    bool ok = check(tarn_optional_create(item, value));
    tarn_value_free(item);
    return ok;
}

static bool decode(const char *path, file_bytes file, const tarn_port *port,
                   const image_settings *image, tarn_value **value) {
    if (is_map(port->kind) || is_map(port->item_kind))
        return map_decode(file, port, value) &&
               (port->kind != TARN_OPTIONAL || wrap_in_optional(value));
    bool array = starts_with(file, NPY_MAGIC);
    if (!array && !is_picture(file))
        return decode_proto(file, port, value);
    if (port->kind == TARN_SEQUENCE || port->item_kind == TARN_SEQUENCE)
        return fail("holds one tensor, but input \"%s\" is a sequence, which needs a .pb file",
                    port->name);
    bool ok = array ? npy_decode(file, value) && convert_for_port(path, port, value)
                    : image_decode(file, port, image, value);
    return ok && (port->kind != TARN_OPTIONAL || wrap_in_optional(value));
}

bool read_input(const char *path, const tarn_port *port, const image_settings *image,
                tarn_value **value) {
    file_bytes file;
    if (!read_file(path, &file))
        return false;
    bool ok = decode(path, file, port, image, value);
    free(file.data);
    return ok || fail_in("%s", path);
}

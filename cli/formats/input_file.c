#include "cli/formats/input_file.h"

#include <ctype.h>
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
    {"version https://git-lfs", "is a Git LFS pointer, not the data; run 'git lfs pull'"},
    {"II*", "is a TIFF picture; convert it to PNG"},
    {"MM", "is a TIFF picture; convert it to PNG"},
    {"II+", "is a TIFF picture; convert it to PNG"},
    {"GIF8", "is a GIF picture; convert it to PNG or JPEG"},
    {"RIFF", "is a RIFF file, such as WebP or WAV; convert it to PNG, JPEG or .npy"},
};

/* In any encoding that a spreadsheet saves. Protobuf's first bytes are control characters. */
static bool is_text(file_bytes file) {
    bool is_wide = starts_with(file, "\xFF\xFE") || starts_with(file, "\xFE\xFF");
    for (size_t i = 0; !is_wide && i < file.size && i < 256; i++)
        if ((unsigned char)file.data[i] < ' ' && !isspace((unsigned char)file.data[i]))
            return false;
    return true;
}

static bool decode_proto(file_bytes file, const tarn_port *port, tarn_value **value) {
    static const char *const messages[] = {"TensorProto", "SequenceProto", "OptionalProto"};
    if (file.size == 0 && port->kind == TARN_TENSOR)
        return fail("the file is empty");
    if (check(tarn_value_decode(port->kind, file.data, file.size, value)))
        return true;
    if (is_text(file) && !starts_with(file, mistakes[0].magic))
        return fail("is text, such as CSV, and not .npy, PNG or JPEG; convert it with "
                    "numpy.save(OUT, numpy.loadtxt(FILE, delimiter=\",\", ndmin=2))");
    for (size_t i = 0; i < sizeof mistakes / sizeof *mistakes; i++)
        if (starts_with(file, mistakes[i].magic))
            return fail("%s", mistakes[i].advice);
    return fail_in("is not .npy, PNG or JPEG, and fails as a %s", messages[port->kind]);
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
    bool ok = convert_tensor(stored, port->type, tensor);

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

bool decode_input(const named_file *files, size_t count, const tarn_port *port,
                  const image_settings *image, tarn_value **value) {
    const char *path = files->path;
    file_bytes file = files->file;
    bool array = starts_with(file, NPY_MAGIC);
    if (is_map(port->kind) || is_map(port->item_kind)) {
        if (!map_decode(file, port, value))
            return fail_in("%s", path);
    } else if (!array && !is_picture(file)) {
        return decode_proto(file, port, value) || fail_in("%s", path);
    } else if (port->kind == TARN_SEQUENCE || port->item_kind == TARN_SEQUENCE) {
        return fail("%s: holds one tensor, but input \"%s\" is a sequence, which needs a .pb file",
                    path, port->name);
    } else if (array) {
        if (!npy_decode(file, value) || !convert_for_port(path, port, value))
            return fail_in("%s", path);
    } else if (!image_decode(files, count, port, image, value)) {
        return false;
    }
    return port->kind != TARN_OPTIONAL || wrap_in_optional(value);
}

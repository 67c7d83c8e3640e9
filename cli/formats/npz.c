#include "cli/formats/npz.h"

#include <stdlib.h>
#include <string.h>
#include <zip.h>

#include "cli/formats/npy.h"
#include "cli/support/report.h"

enum { MAX_ARRAYS = 10000 };
#define MAX_UNPACKED_BYTES (UINT64_C(4) << 30)

bool is_zip(file_bytes file) {
    return starts_with(file, "PK\x03\x04") || starts_with(file, "PK\x05\x06");
}

static size_t stem_length(const char *name) {
    size_t length = strlen(name), suffix = strlen(".npy");
    return length > suffix && strcmp(name + length - suffix, ".npy") == 0 ? length - suffix : 0;
}

/* From the directory alone, so that nothing is unpacked of an archive that is refused. */
static bool check_directory(zip_t *zip, zip_int64_t count) {
    if (count < 1 || count > MAX_ARRAYS)
        return fail("the .npz holds %lld arrays; it may have 1 to %d", (long long)count,
                    MAX_ARRAYS);
    uint64_t room = MAX_UNPACKED_BYTES;
    for (zip_int64_t i = 0; i < count; i++) {
        zip_stat_t entry;
        if (zip_stat_index(zip, (zip_uint64_t)i, 0, &entry) != 0)
            return fail("%s", zip_strerror(zip));
        if (!stem_length(entry.name))
            return fail(
                "is a zip archive that holds \"%s\", and not an .npz; save arrays with numpy.savez",
                entry.name);
        if (entry.size > room)
            return fail("the .npz is past the limit of 4 GiB when unpacked");
        room -= entry.size;
    }
    return true;
}

/* Reading past the end is what makes libzip compare the checksum. */
static bool unpack_entry(zip_t *zip, zip_uint64_t index, npz_entry *result) {
    zip_stat_t entry;
    zip_file_t *stream =
        zip_stat_index(zip, index, 0, &entry) == 0 ? zip_fopen_index(zip, index, 0) : NULL;
    if (!stream)
        return fail("cannot unpack the .npz: %s", zip_strerror(zip));
    *result = (npz_entry){format("%.*s", (int)stem_length(entry.name), entry.name),
                          {allocate(entry.size + 1, 1), entry.size}};
    size_t done = 0;
    zip_int64_t got = 0;
    while (done <= entry.size &&
           (got = zip_fread(stream, result->file.data + done, entry.size + 1 - done)) > 0)
        done += (size_t)got;
    bool ok = (got == 0 && done == entry.size) ||
              fail("array \"%s\" is damaged: %s", result->name,
                   got < 0 ? zip_file_strerror(stream) : "its size is wrong");
    zip_fclose(stream);
    return ok &&
           (starts_with(result->file, NPY_MAGIC) || fail("\"%s\" is not a .npy array", entry.name));
}

bool npz_unpack(file_bytes file, npz *archive) {
    *archive = (npz){0};
    zip_error_t error;
    zip_error_init(&error);
    zip_source_t *source = zip_source_buffer_create(file.data, file.size, 0, &error);
    zip_t *zip = source ? zip_open_from_source(source, ZIP_RDONLY, &error) : NULL;
    if (!zip) {
        set_failure("cannot open the .npz, which may be damaged or cut short (%s)",
                    zip_error_strerror(&error));
        zip_error_fini(&error);
        zip_source_free(source);
        return false;
    }
    zip_int64_t count = zip_get_num_entries(zip, 0);
    bool ok = check_directory(zip, count);
    archive->entries = allocate(ok ? (size_t)count : 0, sizeof *archive->entries);
    for (; ok && archive->count < (size_t)count; archive->count++)
        ok = unpack_entry(zip, archive->count, &archive->entries[archive->count]);
    zip_discard(zip);
    return ok;
}

void npz_free(npz *archive) {
    for (size_t i = 0; i < archive->count; i++) {
        free(archive->entries[i].name);
        free(archive->entries[i].file.data);
    }
    free(archive->entries);
}

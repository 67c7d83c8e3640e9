#include "cli/support/files.h"

#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/support/input_guard.h"
#include "cli/support/report.h"

enum { PIPE_CHUNK = 65536 };

static bool read_stream(FILE *stream, size_t most, file_bytes *file) {
    struct stat status;
    if (fstat(fileno(stream), &status) != 0)
        return fail("%s", strerror(errno));
    if (S_ISDIR(status.st_mode))
        return fail("is a folder, not a file");
    if (S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode))
        return fail("is a device, not a file");
    for (size_t room = (size_t)status.st_size + PIPE_CHUNK; !feof(stream); room *= 2) {
        room = room > most ? most + 1 : room;
        char *larger = realloc(file->data, room + 1);
        if (!larger)
            return fail("is too large to hold in memory");
        file->data = larger;
        file->size += fread(file->data + file->size, 1, room - file->size, stream);
        file->data[file->size] = '\0';
        if (ferror(stream))
            return fail("%s", strerror(errno));
        if (file->size > most)
            return fail("is past the limit of %zu bytes", most);
    }
    return true;
}

bool read_file(const char *path, file_bytes *file) {
    return read_limited_file(path, SIZE_MAX / 4, file);
}

bool read_limited_file(const char *path, size_t most, file_bytes *file) {
    *file = (file_bytes){0};
    const char *real_path = strcmp(path, "-") == 0 ? "/dev/stdin" : path;
    FILE *stream = real_path == path ? fopen(path, "rb") : stdin;
    if (!stream)
        return fail("%s: %s", path, strerror(errno));
    guard_input(real_path);
    bool ok = read_stream(stream, most, file);
    if (stream != stdin)
        fclose(stream);

    if (ok)
        return true;
    free(file->data);
    *file = (file_bytes){0};
    return fail_in("%s", path);
}

bool starts_with(file_bytes file, const char *magic) {
    size_t size = strlen(magic);
    return file.size >= size && memcmp(file.data, magic, size) == 0;
}

static bool make_folder(const char *path) {
    struct stat status;
    if (mkdir(path, 0777) == 0)
        return true;
    int error = errno == EEXIST ? ENOTDIR : errno;
    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        return true;
    return fail("%s: cannot make the folder: %s", path, strerror(error));
}

bool make_folders(const char *path) {
    bool ok = true;
    for (size_t end = 1; ok && end <= strlen(path); end++) {
        if (path[end] != '/' && path[end] != '\0')
            continue;
        char *folder = format("%.*s", (int)end, path);
        ok = make_folder(folder);
        free(folder);
    }
    return ok;
}

static bool cannot_write(output_file *file) {
    set_failure("%s: cannot write: %s", file->path, strerror(errno));
    output_discard(file);
    return false;
}

bool output_open(const char *path, output_file *file) {
    *file = (output_file){.path = path};
    if (!may_write(path))
        return false;
    const char *slash = strrchr(path, '/');
    int folder_length = slash ? (int)(slash + 1 - path) : 0;
    for (unsigned attempt = 0;; attempt++) {
        char *name = format("%.*s.tarn-%ld-%u.tmp", folder_length, path, (long)getpid(), attempt);
        file->stream = fopen(name, "wbx");
        if (file->stream) {
            file->temporary = name;
            return true;
        }
        int error = errno;
        free(name);
        errno = error;
        if (error != EEXIST)
            return cannot_write(file);
    }
}

bool output_open_named(const char *path, output_file *file) {
    struct stat status;
    if (lstat(path, &status) != 0 || S_ISREG(status.st_mode))
        return output_open(path, file);
    *file = (output_file){.path = path};
    if (!may_write(path))
        return false;
    file->stream = fopen(path, "wb");
    return file->stream || cannot_write(file);
}

bool output_close(output_file *file) {
    /* Some file systems report a full disk only on fsync or close. */
    if (fflush(file->stream) != 0 || ferror(file->stream) ||
        (file->temporary && fsync(fileno(file->stream)) != 0))
        return cannot_write(file);
    int closed = fclose(file->stream);
    file->stream = NULL;
    if (closed != 0 || (file->temporary && rename(file->temporary, file->path) != 0))
        return cannot_write(file);
    free(file->temporary);
    file->temporary = NULL;
    return true;
}

void output_discard(output_file *file) {
    if (file->stream)
        fclose(file->stream);
    if (file->temporary)
        unlink(file->temporary);
    free(file->temporary);
    *file = (output_file){0};
}

#include "server/support/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool join_path(char path[PATH_MAX], const char *folder, const char *name) {
    return snprintf(path, PATH_MAX, "%s/%s", folder, name) < PATH_MAX;
}

bool is_folder(const char *path) {
    struct stat about;
    return stat(path, &about) == 0 && S_ISDIR(about.st_mode);
}

static bool read_all(int file, buffer *contents, problem *why) {
    struct stat about;
    if (fstat(file, &about) != 0 || !S_ISREG(about.st_mode))
        return invalid(why, "it is not a regular file");
    char piece[16384];
    for (ssize_t size; !contents->failure.status && (size = read(file, piece, sizeof piece));) {
        if (size < 0)
            return invalid(why, "%s", strerror(errno));
        buffer_add(contents, piece, (size_t)size);
    }
    if (!buffer_is_sound(contents, "it", why))
        return false;
    contents->limit = 0;
    buffer_add(contents, "", 1);
    contents->size -= !contents->failure.status;
    return buffer_is_sound(contents, "it", why);
}

bool read_small_file(const char *path, buffer *contents, problem *why) {
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* opening a pipe would wait */
    if (file < 0)
        return invalid(why, "%s", strerror(errno));
    bool ok = read_all(file, contents, why);
    close(file);
    return ok;
}

const char *text_start(const char *bytes, size_t size, problem *why) {
    static const char mark[] = "\xEF\xBB\xBF";
    if (memchr(bytes, 0, size)) {
        problem_set(why, FAULT_INVALID, "is UTF-16 or binary; save it as UTF-8 text");
        return NULL;
    }
    return size >= strlen(mark) && !memcmp(bytes, mark, strlen(mark)) ? bytes + strlen(mark)
                                                                      : bytes;
}

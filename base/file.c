#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

tarn_status *fail_errno(void) {
    char text[128];
    tarn_code code = errno == ENOMEM ? TARN_OUT_OF_MEMORY : TARN_IO_ERROR;
    return fail(code, "%s", strerror_r(errno, text, sizeof text));
}

static void unmap(void *mapping) {
    const file_view *view = mapping;
    munmap((void *)view->bytes, view->size);
}

static tarn_status *map_all(region *r, int file, file_view *view) {
    file_view *mapping;
    NEW(r, mapping, 1);
    void *bytes = mmap(NULL, view->size, PROT_READ, MAP_PRIVATE, file, 0);
    if (bytes == MAP_FAILED)
        return fail_errno();
    *mapping = *view = (file_view){bytes, view->size, true};
    return region_defer(r, unmap, mapping);
}

static tarn_status *read_all(region *r, int file, file_view *view) {
    void *bytes;
    TRY(region_buffer(r, view->size, &bytes));
    for (size_t done = 0; done < view->size;) {
        ssize_t got = read(file, (char *)bytes + done, view->size - done);
        if (got == 0)
            return fail(TARN_IO_ERROR, "the file shrank while it was being read");
        if (got < 0 && errno != EINTR)
            return fail_errno();
        done += got > 0 ? (size_t)got : 0;
    }
    view->bytes = bytes;
    return NULL;
}

static tarn_status *load(region *r, int file, bool copy, size_t most, file_view *view) {
    struct stat info;
    if (fstat(file, &info))
        return fail_errno();
    if (!S_ISREG(info.st_mode))
        return fail(TARN_IO_ERROR,
                    S_ISDIR(info.st_mode) ? "is a directory, not a file" : "is not a regular file");
    *view = (file_view){.size = (size_t)info.st_size};
    if (view->size > most)
        return NULL;
    return copy || !view->size ? read_all(r, file, view) : map_all(r, file, view);
}

tarn_status *file_open(region *r, const char *path, bool copy, file_view *view) {
    return file_open_within(r, path, copy, SIZE_MAX, view);
}

tarn_status *file_open_within(region *r, const char *path, bool copy, size_t most,
                              file_view *view) {
    /* Without O_NONBLOCK, opening a FIFO would wait for a writer. */
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return fail_errno();
    tarn_status *status = load(r, file, copy, most, view);
    close(file);
    return status;
}

void file_release_pages(const file_view *view, const void *bytes, size_t size) {
    size_t offset = (uintptr_t)bytes - (uintptr_t)view->bytes;
    if (!view->mapped || offset >= view->size || size > view->size - offset)
        return;
    size_t lead = offset % (size_t)sysconf(_SC_PAGESIZE);
    madvise((void *)(view->bytes + offset - lead), size + lead, MADV_DONTNEED);
}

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

tarn_status *file_open(const char *path, file *f) {
    /* Without O_NONBLOCK, opening a FIFO would wait for a writer. */
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    *f = (file){.is_open = descriptor >= 0, .descriptor = descriptor};
    struct stat info;
    if (!f->is_open || fstat(descriptor, &info))
        return fail_errno();
    if (!S_ISREG(info.st_mode))
        return fail(TARN_IO_ERROR,
                    S_ISDIR(info.st_mode) ? "is a directory, not a file" : "is not a regular file");
    f->size = (size_t)info.st_size;
    f->modified = info.st_mtim;
    return NULL;
}

void file_close(file *f) {
    if (f->is_open)
        close(f->descriptor);
    f->is_open = false;
}

static void unmap(void *mapping) {
    const file *f = mapping;
    munmap((void *)f->bytes, f->size);
}

tarn_status *file_map(region *r, file *f) {
    if (!f->size) {
        f->bytes = (const uint8_t *)"";
        return NULL;
    }
    file *mapping;
    NEW(r, mapping, 1);
    void *bytes = mmap(NULL, f->size, PROT_READ, MAP_PRIVATE, f->descriptor, 0);
    if (bytes == MAP_FAILED)
        return fail_errno();
    *mapping = (file){bytes, f->size};
    TRY(region_defer(r, unmap, mapping));
    f->bytes = bytes;
    f->mapped = true;
    return NULL;
}

static tarn_status *changed(void) {
    return fail(TARN_IO_ERROR, "the file changed while it was being read");
}

tarn_status *file_read(const file *f, size_t offset, size_t size, void *to) {
    if (f->bytes) {
        memcpy(to, f->bytes + offset, size);
        return NULL;
    }
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(f->descriptor, (char *)to + done, size - done, (off_t)(offset + done));
        if (got == 0)
            return changed();
        if (got < 0 && errno != EINTR)
            return fail_errno();
        done += got > 0 ? (size_t)got : 0;
    }
    return NULL;
}

tarn_status *file_check_unchanged(const file *f, const file *earlier) {
    struct stat now;
    if (!f->is_open)
        return NULL;
    if (fstat(f->descriptor, &now))
        return fail_errno();
    bool same = (size_t)now.st_size == earlier->size &&
                now.st_mtim.tv_sec == earlier->modified.tv_sec &&
                now.st_mtim.tv_nsec == earlier->modified.tv_nsec;
    return same ? NULL : changed();
}

void file_release_pages(const void *bytes, size_t size) {
    size_t lead = (uintptr_t)bytes % (size_t)sysconf(_SC_PAGESIZE);
    madvise((char *)bytes - lead, size + lead, MADV_DONTNEED);
}

#include "cli/support/input_guard.h"

#include <sys/stat.h>

#include "cli/support/report.h"

typedef struct guarded_file {
    dev_t device;
    ino_t inode;
    char *path;
} guarded_file;

static guarded_file *guarded;
static size_t guarded_count;

void guard_input(const char *path) {
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return;
    guarded = grow(guarded, guarded_count, sizeof *guarded);
    guarded[guarded_count++] = (guarded_file){status.st_dev, status.st_ino, format("%s", path)};
}

void guard_model(const char *path, const tarn_model_info *info) {
    guard_input(path);
    for (size_t i = 0; i < info->external_file_count; i++)
        guard_input(info->external_files[i]);
}

bool may_write(const char *path) {
    struct stat status;
    if (!path || stat(path, &status) != 0)
        return true;
    for (size_t i = 0; i < guarded_count; i++)
        if (guarded[i].device == status.st_dev && guarded[i].inode == status.st_ino)
            return fail("%s: would overwrite the input %s", path, guarded[i].path);
    return true;
}

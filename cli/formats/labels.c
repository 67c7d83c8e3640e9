#include "cli/formats/labels.h"

#include "cli/support/files.h"
#include "cli/support/report.h"

bool labels_read(const char *path, labels *l) {
    *l = (labels){0};
    file_bytes file;
    problem why;
    return read_file(path, &file) &&
           (labels_parse(file.data, file.size, l, &why) || fail("%s: %s", path, why.message));
}

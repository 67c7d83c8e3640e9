#include "base/module.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Found while libtarn loads, as its path may be relative to a working folder that then changes. */
static char library_folder[PATH_MAX];

__attribute__((constructor)) static void find_library_folder(void) {
    Dl_info self;
    if (dladdr(library_folder, &self) && realpath(self.dli_fname, library_folder))
        strrchr(library_folder, '/')[1] = '\0';
    else
        library_folder[0] = '\0';
}

module_path module_locate(const char *variable, const char *name) {
    const char *given = secure_getenv(variable);
    module_path path;
    if (given && *given)
        snprintf(path.text, sizeof path.text, "%s", given);
    else
        snprintf(path.text, sizeof path.text, "%s%s", library_folder, name);
    return path;
}

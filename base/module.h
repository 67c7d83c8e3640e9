/* Where the modules are that the library loads when it first needs them. */
#ifndef TARN_BASE_MODULE_H
#define TARN_BASE_MODULE_H

#include <limits.h>

typedef struct module_path {
    char text[PATH_MAX + NAME_MAX];
} module_path;

/* What the environment's `variable` says, or else file `name` beside this library. */
module_path module_locate(const char *variable, const char *name);

#endif

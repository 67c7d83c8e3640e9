/* NumPy's .npz files: zip archives of .npy files. */
#ifndef TARN_CLI_FORMATS_NPZ_H
#define TARN_CLI_FORMATS_NPZ_H

#include "cli/support/files.h"

typedef struct npz_entry {
    char *name; /* without ".npy" */
    file_bytes file;
} npz_entry;

typedef struct npz {
    npz_entry *entries;
    size_t count;
} npz;

bool is_zip(file_bytes file);

/* Unpacks every array, of which there is at least one. Failures do not name the file. The result
 * needs freeing even after one. */
bool npz_unpack(file_bytes file, npz *archive);
void npz_free(npz *archive);

#endif

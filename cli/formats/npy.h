/* NumPy's .npy files, versions 1 to 3. */
#ifndef TARN_CLI_FORMATS_NPY_H
#define TARN_CLI_FORMATS_NPY_H

#include <tarn/tarn.h>

#include "cli/support/files.h"
#include "cli/support/settings.h"

#define NPY_MAGIC "\x93NUMPY"

/* A tensor from a file that starts with NPY_MAGIC. Failures do not name the file. */
bool npy_decode(file_bytes file, tarn_value **tensor);

/* Writes a tensor as npy_stored_type() of its type. */
bool npy_write(const char *path, const tarn_value *tensor);

/* The type itself if NumPy has it, else one that holds all its values exactly. */
tarn_dtype npy_stored_type(tarn_dtype type);

/* ---- Between the reader and the writer ---- */

typedef struct npy_header {
    tarn_dtype type;
    char kind;        /* NumPy's letter: 'f', 'i', 'U' and so on */
    size_t item_size; /* in the file */
    bool swapped;     /* not this machine's byte order */
    bool fortran_order;
    shape shape;
} npy_header;

/* Sets `*size` to the bytes before the data. */
bool npy_parse_header(file_bytes file, npy_header *header, size_t *size);

/* Takes its byte order and element order to be the machine's and C's. */
void npy_write_header(FILE *stream, const npy_header *header);

/* NumPy's letter for a type; 0 if it has none. */
char npy_kind(tarn_dtype type);

#endif

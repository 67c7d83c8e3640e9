/* Reading whole files, and writing them whole or not at all. Failures name the path.
 * A file that has been read cannot be opened for writing. */
#ifndef TARN_CLI_SUPPORT_FILES_H
#define TARN_CLI_SUPPORT_FILES_H

#include <stdbool.h>
#include <stdio.h>

/* `data` is the caller's to free, and has a NUL after its end. */
typedef struct file_bytes {
    char *data;
    size_t size;
} file_bytes;

/* Reads a file or a pipe; "-" is standard input. */
bool read_file(const char *path, file_bytes *file);
bool read_limited_file(const char *path, size_t most, file_bytes *file);

bool starts_with(file_bytes file, const char *magic);

/* Makes a folder and those above it. */
bool make_folders(const char *path);

/* A file that is written under a temporary name until output_close() renames it. */
typedef struct output_file {
    FILE *stream;
    const char *path;
    char *temporary;
} output_file;

/* Whatever is at `path` will be replaced; a link there is not followed. */
bool output_open(const char *path, output_file *file);

/* For a path that the user spelled out: a link, pipe or device is written in place. */
bool output_open_named(const char *path, output_file *file);

/* Reports any write that failed, and then leaves no file. */
bool output_close(output_file *file);

/* Gives up an open file. Does nothing for a zeroed or closed one. */
void output_discard(output_file *file);

#endif

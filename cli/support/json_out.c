#include "cli/support/json_out.h"

#include <stdlib.h>
#include <string.h>

#include "cli/support/text.h"

static void *allocate_bytes(size_t size) {
    return allocate(size, 1);
}

void json_setup(void) {
    json_set_alloc_funcs(allocate_bytes, free);
}

json_t *json_bytes(const char *text, size_t size) {
    char *valid = valid_bytes(text, &size);
    json_t *string = json_stringn(valid, size);
    free(valid);
    return string;
}

json_t *json_text(const char *text) {
    return json_bytes(text, strlen(text));
}

json_t *json_dims(const int64_t *dims, size_t rank) {
    json_t *array = json_array();
    for (size_t i = 0; i < rank; i++)
        json_array_append_new(array, json_integer(dims[i]));
    return array;
}

/* DEL is the one control character that Jansson leaves as it is. */
static int write_piece(const char *piece, size_t size, void *stream) {
    for (size_t i = 0; i < size; i++) {
        if (piece[i] == 0x7F)
            fputs("\\u007F", stream);
        else
            fputc(piece[i], stream);
    }
    return 0;
}

void json_print(FILE *stream, json_t *root) {
    json_dump_callback(root, write_piece, stream,
                       JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(12));
    fputc('\n', stream);
    json_decref(root);
}

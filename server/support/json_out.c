#include "server/support/json_out.h"

#include <stdlib.h>
#include <string.h>

bool is_utf8(const char *text) {
    json_t *string = json_string(text);
    bool valid = string != NULL;
    json_decref(string);
    return valid;
}

json_t *json_message(const char *text) {
    json_t *string = json_string(text);
    char *ascii = string ? NULL : strdup(text);
    if (!ascii)
        return string;
    for (char *c = ascii; *c; c++)
        if ((unsigned char)*c >= 0x80)
            *c = '?';
    string = json_string(ascii);
    free(ascii);
    return string;
}

static int add_piece(const char *piece, size_t size, void *b) {
    buffer_add(b, piece, size);
    return 0;
}

void buffer_add_json(buffer *b, json_t *value) {
    if (!value || json_dump_callback(value, add_piece, b, JSON_ENCODE_ANY | JSON_COMPACT) != 0)
        (void)no_memory(&b->failure);
    json_decref(value);
}

json_t *json_appended(json_t *list, json_t *item) {
    if (json_array_append_new(list, item) == 0)
        return list;
    json_decref(list);
    return NULL;
}

/* Protobuf's text format, which protobuf-c does not read, as a tree of JSON in Triton's spelling:
 * enums are their names, and maps are objects. Letter case does not matter in the names of fields
 * and enums. */
#ifndef TARN_SERVER_CORE_CONFIG_PBTXT_H
#define TARN_SERVER_CORE_CONFIG_PBTXT_H

#include <jansson.h>
#include <protobuf-c/protobuf-c.h>

#include "server/support/problem.h"

enum { MAX_PBTXT_DEPTH = 32 };

typedef struct pbtxt {
    json_t *root;  /* holds only the fields that the text gives */
    json_t *lines; /* where each stood */
} pbtxt;

/* A failure's message starts with the line, as in "12: ...". The result needs freeing either way.
 */
bool pbtxt_parse(const char *text, size_t size, const ProtobufCMessageDescriptor *schema,
                 pbtxt *result, problem *why);
void pbtxt_free(pbtxt *p);

/* Of a field in one of the tree's messages, or else of the message. */
int pbtxt_line(const pbtxt *p, const json_t *message, const char *field);

bool field_is_map(const ProtobufCFieldDescriptor *field);

#endif

/* protobuf-c copies every bytes field and recurses without limit, so it is never shown the file.
 * It gets an outline: the same message with its depth bounded, without most comments, and with the
 * address of each tensor's contents, and of the model's own texts, in their place. */
#ifndef TARN_GRAPH_IMPORT_OUTLINE_H
#define TARN_GRAPH_IMPORT_OUTLINE_H

#include "graph/constants.h"

typedef struct outline {
    uint8_t *bytes;
    size_t size;
    size_t capacity;
    size_t original_size;
    int depth; /* of the deepest message */
} outline;

struct ProtobufCMessageDescriptor;

/* Reads the file once, and puts the tensors' contents in the store. Free the zero-initialised
 * outline afterwards, whether this succeeds or not. */
TARN_MUST_USE tarn_status *outline_read(const struct ProtobufCMessageDescriptor *type,
                                        const file *f, constant_store *store, outline *o);
void outline_free(outline *o);

/* Adds one to `*count`, unless that is past the limit on a model's nodes. */
TARN_MUST_USE tarn_status *count_node(size_t *count);

#endif

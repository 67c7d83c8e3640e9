/* The protocol's messages, to and from protobuf. */
#ifndef TARN_SERVER_GRPC_CODEC_H
#define TARN_SERVER_GRPC_CODEC_H

#include "messages.pb-c.h"
#include "server/core/tensors/inference.h"

/* A message, and the memory that it is charged. */
typedef struct unpacked {
    void *message;
    account *account;
    size_t charged;
    problem *why;
} unpacked;

/* The result needs freeing either way. */
bool unpack(const ProtobufCMessageDescriptor *schema, tarn_string bytes, account *payer,
            unpacked *result, problem *why);
void unpacked_free(unpacked *u);

static inline tarn_string text_from(ProtobufCBinaryData bytes) {
    return (tarn_string){(const char *)bytes.data, bytes.len};
}

static inline ProtobufCBinaryData bytes_from(tarn_string text) {
    return (ProtobufCBinaryData){text.size, (uint8_t *)text.data};
}

void pack(const ProtobufCMessage *message, buffer *out);

/* Writes the members of `object` that the schema has. */
void pack_json(const json_t *object, const ProtobufCMessageDescriptor *schema, buffer *out);

bool grpc_decode(const Pb__InferRequest *message, const signature *s, inference *n, problem *why);

/* As a StreamReply if it is `streamed`, and else as an InferReply. */
bool grpc_encode(const inference *n, const char *model, int64_t version, bool streamed, buffer *out,
                 problem *why);

#endif

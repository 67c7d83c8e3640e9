/* The service's methods, and one message to them with its reply. */
#ifndef TARN_SERVER_GRPC_MESSAGE_H
#define TARN_SERVER_GRPC_MESSAGE_H

#include <protobuf-c/protobuf-c.h>

#include "server/core/service.h"

/* Before each message: whether it is compressed, and its size as four bytes, big end first. */
enum { PREFIX_BYTES = 5 };

typedef struct method {
    const char *path;
    action action;
    const ProtobufCMessageDescriptor *question, *answer;
    bool is_streamed;
} method;

/* NULL if there is none. */
const method *method_at(const char *path);

/* Where messages come back to, from any thread. */
typedef struct mailbox {
    _Atomic(struct message *) latest;
    int event; /* an eventfd, which is signalled when the box stops being empty */
} mailbox;

/* In the end it has either a reply, with its prefix, or a failure that ends the call. */
typedef struct message {
    request request;
    const method *method;
    mailbox *mailbox;
    struct message *earlier; /* in the mailbox */
    _Atomic bool is_cancelled;
    bool is_compressed;

    /* the call's */
    struct call *call; /* NULL once that has gone */
    struct message *next;
    bool is_back;
    size_t sent;
} message;

/* NULL for want of memory. */
message *message_new(service *s, const method *which, mailbox *box);

/* Once the body is whole. It comes back through the mailbox. */
void message_start(message *m);

void message_free(message *m);

#endif

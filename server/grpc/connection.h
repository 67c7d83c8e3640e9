/* One connection of HTTP/2, as bytes in and bytes out. It knows nothing of sockets. */
#ifndef TARN_SERVER_GRPC_CONNECTION_H
#define TARN_SERVER_GRPC_CONNECTION_H

#include "server/grpc/call.h"

typedef struct connection {
    service *service;
    mailbox *mailbox;
    nghttp2_session *session;
    call *calls;
} connection;

/* `c` is zeroed but for its first two fields, and needs closing either way. */
bool connection_open(connection *c);
void connection_close(connection *c);

/* This and the next give false if the connection is beyond repair. */
bool connection_receive(connection *c, const void *bytes, size_t size);

/* Adds to `out` until there is no more to send, or it has `enough`. */
bool connection_write(connection *c, buffer *out, size_t enough);

/* Both sides have said all that they will. */
bool connection_is_over(const connection *c);

/* Returns whether some call is a reason to keep a silent connection. */
bool connection_check_time(connection *c, int64_t now);

/* The first warns the client, and the second tells it which calls will still be answered. */
void connection_warn(connection *c);
void connection_dismiss(connection *c);

/* Gives the messages that have come back to their calls. `touched` gets the connection of each. */
void deliver_mail(mailbox *box, void (*touched)(connection *c));

#endif

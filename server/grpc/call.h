/* One call, which is one stream of HTTP/2: its headers, its messages, and their replies in the same
 * order. Only the transport's thread touches it. */
#ifndef TARN_SERVER_GRPC_CALL_H
#define TARN_SERVER_GRPC_CALL_H

#include <nghttp2/nghttp2.h>

#include "server/grpc/message.h"

typedef struct call {
    service *service;
    mailbox *mailbox;
    nghttp2_session *session;
    int32_t stream;
    struct connection *connection;
    struct call *next; /* in the connection */
    account account;

    const method *method;
    size_t header_bytes;
    bool has_token, is_grpc;
    int64_t deadline_us; /* the client's */
    int64_t progress_us; /* when it began, was last at work, or a reply last moved */

    buffer backlog; /* bytes that wait until fewer messages are open */
    unsigned char prefix[PREFIX_BYTES];
    size_t prefix_size, bytes_to_come;
    message *arriving;
    message *first, *last; /* started, and not yet sent */
    int open_count;
    bool has_begun, has_had_message, has_ended, has_headers_out, has_status_out;
    problem failure; /* ends the call, after the replies that are due */
} call;

/* `c` is zeroed but for its first fields. False if there is no memory for it. */
bool call_open(call *c);

/* Messages that are still at work are cancelled, and freed when they come back. */
void call_close(call *c);

void call_add_header(call *c, const char *name, const char *value);
void call_begin(call *c);
void call_receive(call *c, const uint8_t *bytes, size_t size);

/* Takes in what there is room for, and sends what is ready. Harmless at any time. */
void call_advance(call *c);

/* Ends the call if it has taken too long, or if it is idle and the server stops. */
void call_check_time(call *c, int64_t now);

/* Whether it is a stream that only waits for the client's next message, or the service works for
 * it. */
bool call_keeps_connection(const call *c);

#endif

/* A request and its response, from HTTP's headers and to them. */
#ifndef TARN_SERVER_HTTP_EXCHANGE_H
#define TARN_SERVER_HTTP_EXCHANGE_H

#include <microhttpd.h>

#include "server/core/service.h"
#include "server/support/compression.h"

typedef struct exchange {
    request request;
    struct MHD_Connection *connection;
    int socket, event;      /* the second is signalled on resuming */
    const char *takes;      /* the route's method */
    size_t length;          /* that the headers promise */
    size_t received;        /* counts what is thrown away, too */
    size_t json_size;       /* SIZE_MAX if the whole body is JSON */
    size_t reply_json_size; /* 0 unless binary tensors follow */
    encoding body_encoding, reply_encoding;
    bool is_started, is_suspended;
} exchange;

/* Everything that the headers alone decide. A refusal is recorded in the request. */
void exchange_begin(exchange *x, service *s, const char *method, const char *path,
                    bool only_metrics);

/* Hands it to the service. If that suspends the connection, it resumes it with the answer. */
void exchange_start(exchange *x);

enum MHD_Result exchange_respond(exchange *x);

#endif

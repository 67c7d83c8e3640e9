/* The protocol over gRPC: HTTP/2 without TLS, on one thread. */
#ifndef TARN_SERVER_GRPC_GRPC_H
#define TARN_SERVER_GRPC_GRPC_H

#include "server/core/service.h"

typedef struct grpc_server grpc_server;

/* NULL on failure. The socket stays the caller's, to close after grpc_stop(). */
grpc_server *grpc_start(service *s, int listener, problem *why);

/* Refuses new connections, and tells the clients. This and the next accept NULL. */
void grpc_drain(grpc_server *g);

/* The service must be closed, and work on no request. */
void grpc_stop(grpc_server *g);

#endif

/* A server for the Open Inference Protocol: one core, behind HTTP and gRPC. */
#ifndef TARN_SERVER_SERVER_H
#define TARN_SERVER_SERVER_H

#include "server/core/settings.h"
#include "server/support/problem.h"

typedef struct server server;

/* Loads the models and starts to listen; NULL on failure. The config's strings must outlive it. */
server *server_start(const server_config *config, problem *why);

/* Stops listening, finishes the requests in flight, and frees the server. */
void server_stop(server *s);

#endif

/* An HTTP server for the Open Inference Protocol.
 *
 * Each connection has a thread, which reads and decodes a request, queues it, and encodes the
 * answer. Only the workers run models, so the cores are shared out once, at the start. */
#ifndef TARN_SERVER_SERVER_H
#define TARN_SERVER_SERVER_H

#include "problem.h"

typedef struct server_config {
    const char *path; /* a model file or a repository */
    const char *host;
    int port;          /* 0 for any free one */
    const char *token; /* NULL for none */
    bool allow_load;

    tarn_session_options session; /* zero threads: the CPUs, divided among the workers */
    int workers;                  /* zero: as many as the CPUs have room for */
    int max_batch, batch_wait_us;

    size_t max_body_bytes, max_response_bytes;
    int max_connections, max_queue, idle_seconds, request_ms;

    /* Called from any thread. The line may hold any bytes. */
    void (*log)(const char *line);
} server_config;

typedef struct server server;

/* Loads the models and starts to listen; NULL on failure. The config's strings must outlive it. */
server *server_start(const server_config *config, problem *why);

/* Stops listening, finishes the requests in flight, and frees the server. */
void server_stop(server *s);

#endif

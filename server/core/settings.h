/* What a server is started with. */
#ifndef TARN_SERVER_CORE_SETTINGS_H
#define TARN_SERVER_CORE_SETTINGS_H

#include <tarn/tarn.h>

enum { NO_PORT = -1 };

typedef struct server_config {
    const char *const *paths; /* model files, folders of them, and repositories */
    size_t path_count;
    const char *host;
    int http_port, grpc_port, metrics_port; /* 0 for any free one */
    const char *token;                      /* NULL for none */
    const char *const *allowed_hosts;
    size_t allowed_host_count;
    bool allow_load;

    tarn_session_options session; /* zero threads: the CPUs, divided among the workers */
    int workers;                  /* zero: as many as the CPUs have room for */
    int max_batch, batch_wait_us;

    size_t max_body_bytes, max_response_bytes, max_in_flight_bytes;
    int max_connections, max_queue, idle_seconds, request_ms;

    /* Called from any thread. The line may hold any bytes. */
    void (*log)(const char *line);

    /* The server sets this if neither threads nor workers were given, so that models may choose. */
    bool models_share_cpus;
} server_config;

#endif

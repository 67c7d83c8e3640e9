/* What the parts of a running server share. */
#ifndef TARN_SERVER_STATE_H
#define TARN_SERVER_STATE_H

#include "queue.h"
#include "repository.h"

struct server {
    server_config config;
    repository repository;
    queue queue;
    int listener;
    struct MHD_Daemon *daemon;
    _Atomic int connections, in_flight;
    _Atomic bool draining;
    status_counts responses;
};

__attribute__((format(printf, 2, 3))) void server_log(const server_config *config,
                                                      const char *pattern, ...);

/* Starts to answer on s->listener. */
bool http_start(server *s, problem *why);

/* Refuses new connections, lets the requests in flight finish, and closes the rest. */
void http_stop(server *s);

#endif

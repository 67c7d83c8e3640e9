/* The server without its transports. */
#ifndef TARN_SERVER_CORE_SERVICE_H
#define TARN_SERVER_CORE_SERVICE_H

#include "server/core/queue.h"

enum { GRPC_CODES = 17 };

struct service {
    server_config config;
    repository repository;
    queue queue;
    crew clerks; /* decode and encode what is large */
    crew loader;
    budget budget;
    failure_log failures;
    bool checks_hosts;

    _Atomic int connections;
    _Atomic int in_flight; /* from request_init() to request_free() */
    _Atomic int working;   /* from request_start() to the transport's finish() */
    _Atomic bool draining; /* requests are still answered */
    _Atomic bool closed;   /* now they fail */
    counter http_responses[FAULT_END], grpc_responses[GRPC_CODES];
};

/* Loads the models. `s` is zeroed, and needs stopping either way. */
bool service_start(service *s, const server_config *config, problem *why);

/* No request may be in flight. */
void service_stop(service *s);

#endif

/* The protocol over HTTP/1.1, with libmicrohttpd on one thread. */
#ifndef TARN_SERVER_HTTP_HTTP_H
#define TARN_SERVER_HTTP_HTTP_H

#include "server/core/service.h"

typedef struct http_server http_server;

/* NULL on failure. The socket stays the caller's, to close after http_stop(). */
http_server *http_start(service *s, int listener, bool only_metrics, problem *why);

/* Refuses new connections. This and the next accept NULL. */
void http_drain(http_server *h);

/* The service must be closed, and work on no request. */
void http_stop(http_server *h);

#endif

/* A socket that listens. */
#ifndef TARN_SERVER_SUPPORT_LISTENER_H
#define TARN_SERVER_SUPPORT_LISTENER_H

#include "server/support/problem.h"

typedef struct listener {
    int socket;       /* -1 for none */
    char address[96]; /* with the port, as in a URL */
    bool is_loopback;
} listener;

/* Port 0 takes any that is free. */
bool listener_open(listener *l, const char *host, int port, problem *why);
void listener_close(listener *l);

/* Whether the text is a numeric address by which a machine means itself. */
bool is_own_address(const char *text);

#endif

/* The protocol's paths. */
#ifndef TARN_SERVER_HTTP_ROUTES_H
#define TARN_SERVER_HTTP_ROUTES_H

#include "server/core/request.h"

/* Sets the action, name and version from a path that is still percent-encoded. `*takes` is the
 * method of any route with that path. */
bool route_find(const char *method, const char *path, request *r, const char **takes);

#endif

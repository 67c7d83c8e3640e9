/* The protocol's routes, apart from how HTTP carries them. */
#ifndef TARN_SERVER_ROUTES_H
#define TARN_SERVER_ROUTES_H

#include "state.h"

typedef struct exchange exchange;

typedef struct route {
    const char *method;
    const char *pattern; /* a part "N" stands for a model's name, and "V" for a version */
    bool (*answer)(server *s, exchange *x);
    bool is_public; /* needs no token */
    bool changes_models;
} route;

/* A request and its response. */
struct exchange {
    const route *route;
    char name[NAME_MAX + 1], version[NAME_MAX + 1]; /* "" for none */
    int64_t start_us, deadline_us;
    buffer body;
    size_t json_size; /* SIZE_MAX if the whole body is JSON */
    size_t received;  /* counts what is thrown away, too */

    problem failure;
    buffer reply;
    size_t reply_json_size; /* 0 unless binary tensors follow */
    const char *reply_type; /* NULL for JSON */
};

/* Sets the route, name and version from a path that is still percent-encoded. */
bool route_find(const char *method, const char *path, exchange *x);

#endif

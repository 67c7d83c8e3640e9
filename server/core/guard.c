#include "server/core/guard.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "server/support/listener.h"

enum { HOST_BYTES = 256 };

/* Without its port, brackets or final dot. gRPC's clients may escape the brackets. */
static void bare_name(const char *host, char name[HOST_BYTES]) {
    size_t opener = *host == '[' ? 1 : strncasecmp(host, "%5B", 3) == 0 ? 3 : 0;
    size_t size = strcspn(host + opener, opener ? "]%" : ":");
    size -= size && host[opener + size - 1] == '.';
    snprintf(name, HOST_BYTES, "%.*s", (int)size, host + opener);
}

/* A web page can give its own site's name the address of loopback, and then read our answers. */
bool check_host(const service *s, const char *host, problem *why) {
    if (!s->checks_hosts || !host)
        return true;
    char name[HOST_BYTES], allowed[HOST_BYTES];
    bare_name(host, name);
    bool ok = strcasecmp(name, "localhost") == 0 || is_own_address(name) ||
              strcasecmp(name, s->config.host) == 0;
    for (size_t i = 0; i < s->config.allowed_host_count; i++) {
        bare_name(s->config.allowed_hosts[i], allowed);
        ok |= strcmp(allowed, "*") == 0 || strcasecmp(allowed, name) == 0;
    }
    return ok ||
           refuse(why, FAULT_FORBIDDEN,
                  "\"%.100s\" is not this machine; start with --allow-host to serve it", name);
}

bool check_origin(const service *s, const char *origin, problem *why) {
    const char *scheme_end = origin ? strstr(origin, "://") : NULL;
    return check_host(s, scheme_end ? scheme_end + strlen("://") : origin, why);
}

/* The time that this takes depends on the guess alone. */
bool bears_token(const service *s, const char *authorization) {
    static const char scheme[] = "Bearer ";
    const char *token = s->config.token;
    if (!token || !authorization || strncasecmp(authorization, scheme, strlen(scheme)) != 0)
        return false;
    const char *guess = authorization + strlen(scheme);
    size_t size = strlen(token);
    volatile size_t difference = strlen(guess) ^ size;
    for (size_t i = 0; guess[i]; i++)
        difference |= (unsigned char)(guess[i] ^ token[i % size]);
    return difference == 0;
}

bool check_action(const service *s, const action *a, bool has_token, problem *why) {
    if (s->config.token && !has_token && !(a && (*a == ACTION_LIVE || *a == ACTION_READY)))
        return refuse(why, FAULT_UNAUTHORIZED, "a valid bearer token is needed");
    if (a && changes_models(*a) && !s->config.allow_load)
        return refuse(why, FAULT_FORBIDDEN, "load and unload are off; start with --allow-load");
    return true;
}

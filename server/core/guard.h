/* Who may ask for what. */
#ifndef TARN_SERVER_CORE_GUARD_H
#define TARN_SERVER_CORE_GUARD_H

#include "server/core/service.h"

/* Each takes a header's value, or NULL where there is none. */
bool check_host(const service *s, const char *host, problem *why);
bool check_origin(const service *s, const char *origin, problem *why);
bool bears_token(const service *s, const char *authorization);

/* `a` is NULL for something that the server does not offer. */
bool check_action(const service *s, const action *a, bool has_token, problem *why);

#endif

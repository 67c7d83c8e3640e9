#include "server/http/routes.h"

#include <microhttpd.h>
#include <string.h>

typedef struct route {
    const char *method;
    const char *pattern; /* a part "N" stands for a model's name, and "V" for a version */
    action action;
} route;

static const route routes[] = {
    {"POST", "/v2/models/N/infer", ACTION_INFER},
    {"POST", "/v2/models/N/versions/V/infer", ACTION_INFER},
    {"GET", "/v2", ACTION_SERVER_METADATA},
    {"GET", "/v2/health/live", ACTION_LIVE},
    {"GET", "/v2/health/ready", ACTION_READY},
    {"GET", "/v2/models/stats", ACTION_STATISTICS},
    {"GET", "/v2/models/N", ACTION_MODEL_METADATA},
    {"GET", "/v2/models/N/versions/V", ACTION_MODEL_METADATA},
    {"GET", "/v2/models/N/ready", ACTION_MODEL_READY},
    {"GET", "/v2/models/N/versions/V/ready", ACTION_MODEL_READY},
    {"GET", "/v2/models/N/config", ACTION_MODEL_CONFIG},
    {"GET", "/v2/models/N/versions/V/config", ACTION_MODEL_CONFIG},
    {"GET", "/v2/models/N/stats", ACTION_STATISTICS},
    {"GET", "/v2/models/N/versions/V/stats", ACTION_STATISTICS},
    {"POST", "/v2/repository/index", ACTION_INDEX},
    {"POST", "/v2/repository/models/N/load", ACTION_LOAD},
    {"POST", "/v2/repository/models/N/unload", ACTION_UNLOAD},
    {"GET", "/metrics", ACTION_METRICS},
};

/* Decoding comes after splitting, so that %2F and %00 cannot change which route is meant. */
static bool capture(const char *part, size_t size, char decoded[NAME_MAX + 1]) {
    char text[3 * NAME_MAX + 1];
    if (size == 0 || size >= sizeof text)
        return false;
    *(char *)mempcpy(text, part, size) = '\0';
    size = MHD_http_unescape(text);
    if (size > NAME_MAX || strlen(text) != size)
        return false;
    memcpy(decoded, text, size + 1);
    return true;
}

static bool matches(const char *pattern, const char *path, request *r) {
    *r->name = *r->version_name = '\0';
    for (; *pattern; pattern++) {
        if (*pattern == 'N' || *pattern == 'V') {
            size_t size = strcspn(path, "/");
            if (!capture(path, size, *pattern == 'N' ? r->name : r->version_name))
                return false;
            path += size;
        } else if (*path++ != *pattern) {
            return false;
        }
    }
    return !*path || strcmp(path, "/") == 0;
}

bool route_find(const char *method, const char *path, request *r, const char **takes) {
    if (strcmp(method, "HEAD") == 0)
        method = "GET";
    for (size_t i = 0; i < sizeof routes / sizeof *routes; i++) {
        if (matches(routes[i].pattern, path, r)) {
            r->action = routes[i].action;
            *takes = routes[i].method;
            return strcmp(method, *takes) == 0 ||
                   refuse(&r->failure, FAULT_WRONG_METHOD, "this route takes %s", *takes);
        }
    }
    *r->name = '\0';
    return refuse(&r->failure, FAULT_NOT_FOUND, "there is no route %.200s", path);
}

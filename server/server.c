#include "server/server.h"

#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "server/grpc/grpc.h"
#include "server/http/http.h"
#include "server/support/clock.h"
#include "server/support/listener.h"

enum {
    /* On stopping, open connections get this long to send a request that was on its way. */
    LINGER_US = 250000,
    POLL_US = 2000,
    /* For models' files and the like. */
    SPARE_DESCRIPTORS = 64,
    KEPT_BYTES = 8 << 20,
};

enum { GRPC, METRICS, HTTP, PORT_COUNT };

struct server {
    service service;
    listener listeners[PORT_COUNT];
    http_server *http, *metrics;
    grpc_server *grpc;
};

static void make_room_for_connections(server_config *config) {
    struct rlimit files;
    rlim_t needed = (rlim_t)config->max_connections + SPARE_DESCRIPTORS;
    if (getrlimit(RLIMIT_NOFILE, &files) != 0 || files.rlim_cur >= needed)
        return;
    files.rlim_cur = files.rlim_max < needed ? files.rlim_max : needed;
    setrlimit(RLIMIT_NOFILE, &files);
    if (files.rlim_cur < needed) {
        int room = (int)files.rlim_cur;
        config->max_connections =
            room > 2 * SPARE_DESCRIPTORS ? room - SPARE_DESCRIPTORS : room / 2;
        server_log(config, "warning: the limit on open files allows only %d connections",
                   config->max_connections);
    }
}

/* glibc keeps free memory up to twice the largest block that it has had back. A picture is copied
 * three times on its way in, so without this each would be written to new pages. */
static void keep_pages_for_requests(void) {
    void *volatile block = malloc(KEPT_BYTES / 2);
    free(block);
}

static bool open_ports(server *s, problem *why) {
    server_config *config = &s->service.config;
    const int ports[PORT_COUNT] = {config->grpc_port, config->metrics_port, config->http_port};
    bool is_loopback = true;
    make_room_for_connections(config);
    for (int i = 0; i < PORT_COUNT; i++) {
        if (ports[i] != NO_PORT && !listener_open(&s->listeners[i], config->host, ports[i], why))
            return false;
        is_loopback &= ports[i] == NO_PORT || s->listeners[i].is_loopback;
    }
    s->service.checks_hosts = is_loopback && !config->token;
    if (!is_loopback && !config->token)
        server_log(config, "warning: other machines can connect, and no token is set");
    return true;
}

static bool start_transports(server *s, problem *why) {
    int grpc = s->listeners[GRPC].socket, metrics = s->listeners[METRICS].socket,
        http = s->listeners[HTTP].socket;
    return (grpc < 0 || (s->grpc = grpc_start(&s->service, grpc, why))) &&
           (metrics < 0 || (s->metrics = http_start(&s->service, metrics, true, why))) &&
           (http < 0 || (s->http = http_start(&s->service, http, false, why)));
}

/* The line that says "listening" comes last, since scripts wait for it. */
static void announce(const server *s) {
    const server_config *config = &s->service.config;
    if (s->grpc && s->http)
        server_log(config, "gRPC is at %s", s->listeners[GRPC].address);
    if (s->metrics)
        server_log(config, "metrics are at http://%s/metrics", s->listeners[METRICS].address);
    server_log(config, "listening on %s://%s (workers: %d, threads each: %d)",
               s->http ? "http" : "grpc", s->listeners[s->http ? HTTP : GRPC].address,
               config->workers, (int)config->session.threads);
}

server *server_start(const server_config *config, problem *why) {
    server *s = calloc(1, sizeof *s);
    if (!s) {
        (void)no_memory(why);
        return NULL;
    }
    for (int i = 0; i < PORT_COUNT; i++)
        s->listeners[i].socket = -1;
    keep_pages_for_requests();
    if (service_start(&s->service, config, why) && open_ports(s, why) && start_transports(s, why)) {
        announce(s);
        return s;
    }
    server_stop(s);
    return NULL;
}

static void drain(server *s) {
    service *core = &s->service;
    core->draining = true;
    http_drain(s->http);
    http_drain(s->metrics);
    grpc_drain(s->grpc);
    queue_hurry(&core->queue);
    /* The second bound is for a client that will not read its answer. */
    int64_t linger_end = now_us() + LINGER_US;
    int64_t patience_end = linger_end + (int64_t)core->config.request_ms * 1000;
    while (core->connections > 0 && now_us() < (core->in_flight > 0 ? patience_end : linger_end))
        usleep(POLL_US);
    core->closed = true;
    while (core->working > 0)
        usleep(POLL_US);
}

void server_stop(server *s) {
    if (s->http || s->metrics || s->grpc)
        drain(s);
    http_stop(s->http);
    http_stop(s->metrics);
    grpc_stop(s->grpc);
    for (int i = 0; i < PORT_COUNT; i++)
        listener_close(&s->listeners[i]);
    service_stop(&s->service);
    free(s);
}

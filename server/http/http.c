#include "server/http/http.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "server/http/exchange.h"
#include "server/support/clock.h"

enum {
    CONNECTION_BYTES = 32 << 10, /* holds the headers, and sets how much is read at once */
    /* Most clients read no answer until they have sent everything. So the body of a refused
     * request is read and thrown away, unless it passes the limit by more than this. */
    DISCARDED_BYTES = 16 << 20,
    TICK_MS = 100,
    HANG_UPS_AT_ONCE = 256,
};

struct http_server {
    service *service;
    struct MHD_Daemon *daemon;
    int listener;
    bool only_metrics;
    int hang_ups; /* an epoll set of all connections */
    int event;    /* an eventfd that wakes the thread */
    pthread_t thread;
    _Atomic bool is_stopping;
};

static enum MHD_Result start(exchange *x) {
    exchange_start(x);
    return x->is_suspended ? MHD_YES : exchange_respond(x);
}

static enum MHD_Result begin(http_server *h, struct MHD_Connection *c, const char *method,
                             const char *path, void **state) {
    exchange *x = *state = calloc(1, sizeof *x);
    if (!x)
        return MHD_NO;
    x->connection = c;
    x->event = h->event;
    exchange_begin(x, h->service, method, path, h->only_metrics);
    bool awaits_consent = MHD_lookup_connection_value(c, MHD_HEADER_KIND, "Expect");
    if (x->request.failure.status &&
        (awaits_consent || x->length > x->request.body.limit + DISCARDED_BYTES))
        return start(x);
    return MHD_YES;
}

/* libmicrohttpd cannot answer in the middle of a body, so past all patience it hangs up. */
static enum MHD_Result receive(exchange *x, const char *bytes, size_t size) {
    request *r = &x->request;
    x->received += size;
    if (x->received > r->body.limit + DISCARDED_BYTES || now_us() > r->deadline_us)
        return MHD_NO;
    if (!r->failure.status) {
        buffer_add(&r->body, bytes, size);
        if (!buffer_is_sound(&r->body, "the body", &r->failure))
            buffer_clear(&r->body);
    }
    return MHD_YES;
}

/* Called for the headers, for each piece of the body, at its end, and once more on resuming. */
static enum MHD_Result on_request(void *user, struct MHD_Connection *c, const char *path,
                                  const char *method, const char *protocol, const char *bytes,
                                  size_t *size, void **state) {
    (void)protocol;
    exchange *x = *state;
    if (!x)
        return begin(user, c, method, path, state);
    if (*size) {
        size_t piece = *size;
        *size = 0;
        return receive(x, bytes, piece);
    }
    return x->is_started ? exchange_respond(x) : start(x);
}

static void on_completed(void *user, struct MHD_Connection *c, void **state,
                         enum MHD_RequestTerminationCode reason) {
    (void)user, (void)c, (void)reason;
    exchange *x = *state;
    if (!x)
        return;
    if (!x->is_started) {
        problem_set(&x->request.failure, FAULT_CANCELLED, "the connection ended within the body");
        exchange_start(x);
    }
    request_free(&x->request);
    free(x);
    *state = NULL;
}

/* At its own limit the library would leave new connections waiting, rather than close them. */
static enum MHD_Result on_accept(void *user, const struct sockaddr *address, socklen_t size) {
    (void)address, (void)size;
    const service *s = user;
    return s->connections < s->config.max_connections ? MHD_YES : MHD_NO;
}

static void on_connection(void *user, struct MHD_Connection *c, void **state,
                          enum MHD_ConnectionNotificationCode event) {
    (void)state;
    http_server *h = user;
    bool is_new = event == MHD_CONNECTION_NOTIFY_STARTED;
    int socket = MHD_get_connection_info(c, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    h->service->connections += is_new ? 1 : -1;
    if (is_new)
        epoll_ctl(h->hang_ups, EPOLL_CTL_ADD, socket,
                  &(struct epoll_event){EPOLLRDHUP, {.fd = socket}});
}

static size_t keep_escapes(void *user, struct MHD_Connection *c, char *text) {
    (void)user, (void)c;
    return strlen(text);
}

/* The library waits for edges, and so misses the end of a connection that came with its last bytes.
 * Shutting down a side that the client has closed changes nothing, but is a new edge. */
static void repeat_hang_ups(const http_server *h) {
    struct epoll_event events[HANG_UPS_AT_ONCE];
    for (int i = 0, count = epoll_wait(h->hang_ups, events, HANG_UPS_AT_ONCE, 0); i < count; i++)
        shutdown(events[i].data.fd, SHUT_RD);
}

static void await_work(const http_server *h) {
    int poller = MHD_get_daemon_info(h->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
    struct pollfd watched[] = {{h->event, POLLIN}, {poller, POLLIN}};
    MHD_UNSIGNED_LONG_LONG ms;
    int wait_ms = MHD_get_timeout(h->daemon, &ms) == MHD_YES && ms < TICK_MS ? (int)ms
                  : h->service->connections                                  ? TICK_MS
                                                                             : -1;
    int ready = 0;
    while (!ready && wait_ms && queue_stays_awake(&h->service->queue))
        ready = poll(watched, 2, 0);
    eventfd_t count;
    if ((ready || poll(watched, 2, wait_ms)) && watched[0].revents)
        eventfd_read(h->event, &count);
}

static void *loop(void *argument) {
    http_server *h = argument;
    for (int64_t next_tick = 0; !h->is_stopping;) {
        await_work(h);
        if (h->service->draining)
            MHD_quiesce_daemon(h->daemon);
        MHD_run(h->daemon);
        if (now_us() >= next_tick) {
            repeat_hang_ups(h);
            next_tick = now_us() + TICK_MS * 1000;
        }
    }
    return NULL;
}

static struct MHD_Daemon *start_daemon(http_server *h) {
    const server_config *config = &h->service->config;
    /* clang-format off */
    return MHD_start_daemon(MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME, 0,
        on_accept, h->service, on_request, h,
        MHD_OPTION_LISTEN_SOCKET, h->listener,
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)config->max_connections + 1,
        MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)config->idle_seconds,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CONNECTION_BYTES,
        MHD_OPTION_NOTIFY_COMPLETED, on_completed, NULL,
        MHD_OPTION_NOTIFY_CONNECTION, on_connection, h,
        MHD_OPTION_UNESCAPE_CALLBACK, keep_escapes, NULL,
        MHD_OPTION_END);
    /* clang-format on */
}

static void free_server(http_server *h) {
    if (h->daemon) {
        MHD_quiesce_daemon(h->daemon); /* or it would close the listener */
        MHD_stop_daemon(h->daemon);
    }
    if (h->hang_ups >= 0)
        close(h->hang_ups);
    if (h->event >= 0)
        close(h->event);
    free(h);
}

http_server *http_start(service *s, int listener, bool only_metrics, problem *why) {
    http_server *h = malloc(sizeof *h);
    if (!h) {
        (void)no_memory(why);
        return NULL;
    }
    *h = (http_server){s,
                       NULL,
                       listener,
                       only_metrics,
                       epoll_create1(EPOLL_CLOEXEC),
                       eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    if (h->hang_ups >= 0 && h->event >= 0 && (h->daemon = start_daemon(h)) &&
        !(errno = pthread_create(&h->thread, NULL, loop, h)))
        return h;
    problem_set(why, FAULT_INTERNAL, "cannot start to serve: %s", strerror(errno));
    free_server(h);
    return NULL;
}

void http_drain(http_server *h) {
    if (h)
        shutdown(h->listener, SHUT_RDWR);
}

void http_stop(http_server *h) {
    if (!h)
        return;
    h->is_stopping = true;
    eventfd_write(h->event, 1);
    pthread_join(h->thread, NULL);
    free_server(h);
}

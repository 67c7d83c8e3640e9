/* The sockets, and the loop that serves them. */
#include "server/grpc/grpc.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "server/grpc/connection.h"
#include "server/support/clock.h"

enum {
    TICK_US = 100000,
    EVENTS_AT_ONCE = 64,
    READ_BYTES = 256 << 10,
    WRITE_BYTES = 64 << 10,
    WRITES_IN_A_TURN = 16
};

typedef struct peer {
    connection connection;
    grpc_server *server;
    struct peer *next, **link;
    struct peer *next_touched;
    int socket;
    buffer unsent;
    int64_t active_us;
    bool is_touched, is_broken, awaits_writing;
} peer;

struct grpc_server {
    service *service;
    int listener, poller;
    mailbox mailbox;
    pthread_t thread;
    _Atomic bool is_stopping;
    bool is_listening;
    int draining_ticks;
    peer *peers;
    peer *touched; /* those that may have something to send, or be at their end */
    char incoming[READ_BYTES];
};

static bool watch(const grpc_server *g, int operation, int socket, uint32_t events, void *tag) {
    return epoll_ctl(g->poller, operation, socket, &(struct epoll_event){events, {.ptr = tag}}) ==
           0;
}

static void touch(connection *c) {
    peer *p = (peer *)c;
    if (p->is_touched)
        return;
    p->is_touched = true;
    p->next_touched = p->server->touched;
    p->server->touched = p;
}

static void drop(peer *p) {
    if ((*p->link = p->next))
        p->next->link = p->link;
    connection_close(&p->connection);
    close(p->socket);
    buffer_clear(&p->unsent);
    p->server->service->connections--;
    free(p);
}

static void accept_peer(grpc_server *g) {
    service *s = g->service;
    int on = 1, socket = accept4(g->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (socket < 0) {
        /* Without a descriptor to spare it would be reported again at once. The next tick retries.
         */
        if (errno != EAGAIN && errno != ECONNABORTED)
            g->is_listening = !watch(g, EPOLL_CTL_DEL, g->listener, 0, NULL);
        return;
    }
    peer *p = s->connections < s->config.max_connections ? malloc(sizeof *p) : NULL;
    if (!p) {
        close(socket);
        return;
    }
    *p = (peer){{s, &g->mailbox}, g, g->peers, &g->peers, .socket = socket, .active_us = now_us()};
    if (g->peers)
        g->peers->link = &p->next;
    g->peers = p;
    s->connections++;
    setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    setsockopt(socket, SOL_SOCKET, SO_KEEPALIVE, &on,
               sizeof on); /* an open stream may be silent for ever */
    if (connection_open(&p->connection) && watch(g, EPOLL_CTL_ADD, socket, EPOLLIN, p))
        touch(&p->connection);
    else
        drop(p);
}

static void read_from(peer *p) {
    ssize_t size = recv(p->socket, p->server->incoming, READ_BYTES, 0);
    if (size > 0)
        p->active_us = now_us();
    p->is_broken |= size > 0
                        ? !connection_receive(&p->connection, p->server->incoming, (size_t)size)
                        : size == 0 || errno != EAGAIN;
}

/* Returns whether there is more. */
static bool write_to(peer *p) {
    buffer *out = &p->unsent;
    for (int turn = 0; turn < WRITES_IN_A_TURN; turn++) {
        p->is_broken |= !connection_write(&p->connection, out, WRITE_BYTES);
        if (p->is_broken || !out->size)
            return false;
        bool is_all = out->size < WRITE_BYTES;
        ssize_t sent = send(p->socket, out->data, out->size, MSG_NOSIGNAL);
        if (sent < 0) {
            p->is_broken = errno != EAGAIN;
            return true;
        }
        p->active_us = now_us();
        memmove(out->data, out->data + sent, out->size -= (size_t)sent);
        if (out->size || is_all)
            return out->size;
    }
    return true;
}

static void attend(peer *p) {
    bool has_more = !p->is_broken && write_to(p);
    if (!has_more)
        buffer_clear(&p->unsent);
    if (has_more != p->awaits_writing)
        p->is_broken |=
            !watch(p->server, EPOLL_CTL_MOD, p->socket, EPOLLIN | (has_more ? EPOLLOUT : 0), p);
    p->awaits_writing = has_more;
    if (p->is_broken || (!has_more && connection_is_over(&p->connection)))
        drop(p);
}

static void tick(grpc_server *g, int64_t now) {
    const service *s = g->service;
    g->draining_ticks += s->draining;
    if (!g->is_listening && !s->draining)
        g->is_listening = watch(g, EPOLL_CTL_ADD, g->listener, EPOLLIN, g);
    for (peer *p = g->peers; p; p = p->next) {
        if (connection_check_time(&p->connection, now) && !p->awaits_writing)
            p->active_us = now;
        bool is_silent = now - p->active_us > (int64_t)s->config.idle_seconds * 1000000;
        if (g->draining_ticks == 1)
            connection_warn(&p->connection);
        if (g->draining_ticks == 2 || is_silent)
            connection_dismiss(&p->connection);
        /* A client that has stalled would not hear of it. */
        p->is_broken |= is_silent && (p->awaits_writing || p->connection.calls);
        if (g->draining_ticks || is_silent || p->connection.calls)
            touch(&p->connection);
    }
}

static void handle(grpc_server *g, const struct epoll_event *event) {
    eventfd_t count;
    if (event->data.ptr == g) {
        accept_peer(g);
    } else if (event->data.ptr == &g->mailbox) {
        eventfd_read(g->mailbox.event, &count);
        deliver_mail(&g->mailbox, touch);
    } else {
        if (event->events != EPOLLOUT)
            read_from(event->data.ptr);
        touch(event->data.ptr);
    }
}

static void *loop(void *argument) {
    grpc_server *g = argument;
    for (int64_t next_tick = 0; !g->is_stopping;) {
        int64_t now = now_us();
        if (now >= next_tick || (g->service->draining && !g->draining_ticks)) {
            tick(g, now);
            next_tick = now + TICK_US;
        }
        for (peer *p; (p = g->touched); attend(p)) {
            g->touched = p->next_touched;
            p->is_touched = false;
        }
        struct epoll_event events[EVENTS_AT_ONCE];
        int wait_ms = g->peers || !g->is_listening ? (int)((next_tick - now) / 1000 + 1) : -1;
        int count = 0;
        while (!count && queue_stays_awake(&g->service->queue))
            count = epoll_wait(g->poller, events, EVENTS_AT_ONCE, 0);
        if (!count)
            count = epoll_wait(g->poller, events, EVENTS_AT_ONCE, wait_ms);
        for (int i = 0; i < count; i++)
            handle(g, &events[i]);
    }
    return NULL;
}

static void free_server(grpc_server *g) {
    if (g->poller >= 0)
        close(g->poller);
    if (g->mailbox.event >= 0)
        close(g->mailbox.event);
    free(g);
}

grpc_server *grpc_start(service *s, int listener, problem *why) {
    grpc_server *g = calloc(1, sizeof *g);
    if (!g) {
        (void)no_memory(why);
        return NULL;
    }
    g->service = s;
    g->listener = listener;
    g->poller = epoll_create1(EPOLL_CLOEXEC);
    g->mailbox.event = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (watch(g, EPOLL_CTL_ADD, g->mailbox.event, EPOLLIN, &g->mailbox) &&
        !(errno = pthread_create(&g->thread, NULL, loop, g)))
        return g;
    problem_set(why, FAULT_INTERNAL, "cannot start to serve: %s", strerror(errno));
    free_server(g);
    return NULL;
}

void grpc_drain(grpc_server *g) {
    if (!g)
        return;
    shutdown(g->listener, SHUT_RDWR);
    eventfd_write(g->mailbox.event, 1);
}

void grpc_stop(grpc_server *g) {
    if (!g)
        return;
    g->is_stopping = true;
    eventfd_write(g->mailbox.event, 1);
    pthread_join(g->thread, NULL);
    for (peer *p = g->peers, *next; p; p = next) {
        next = p->next;
        drop(p);
    }
    deliver_mail(&g->mailbox, touch);
    free_server(g);
}

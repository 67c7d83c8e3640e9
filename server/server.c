#include <errno.h>
#include <netdb.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "state.h"

void server_log(const server_config *config, const char *pattern, ...) {
    char line[2 * DIAGNOSIS_BYTES];
    va_list arguments;
    va_start(arguments, pattern);
    vsnprintf(line, sizeof line, pattern, arguments);
    va_end(arguments);
    config->log(line);
}

static void log_warning(void *config, const char *message) {
    server_log(config, "warning: %s", message);
}

/* The library knows about affinity and cgroups, but tells only through a session. */
static bool count_cpus(int *cpus, problem *why) {
    /* A model whose float input "x" is its output. */
    static const char model[] = "\x08\x08\x42\x02\x10\x0d\x3a\x16"
                                "\x5a\x09\x0a\x01x\x12\x04\x0a\x02\x08\x01"
                                "\x62\x09\x0a\x01x\x12\x04\x0a\x02\x08\x01";
    tarn_session *session;
    if (!succeeded(tarn_session_open_memory(model, sizeof model - 1, NULL, &session), why))
        return false;
    *cpus = tarn_session_threads(session);
    tarn_session_free(session);
    return true;
}

static bool share_cpus(server_config *config, problem *why) {
    int cpus;
    if (!count_cpus(&cpus, why))
        return false;
    int32_t *threads = &config->session.threads;
    if (!config->workers)
        config->workers = *threads && *threads < cpus ? cpus / *threads : 1;
    if (!*threads)
        *threads = config->workers < cpus ? cpus / config->workers : 1;
    if ((int64_t)config->workers * *threads > cpus)
        server_log(config, "warning: workers (%d) times threads (%d) is more than the CPUs (%d)",
                   config->workers, (int)*threads, cpus);
    return true;
}

static int listen_at(const struct addrinfo *address) {
    int on = 1, listener = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (listener < 0)
        return -1;
    setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    if (bind(listener, address->ai_addr, address->ai_addrlen) == 0 &&
        listen(listener, SOMAXCONN) == 0)
        return listener;
    int cause = errno;
    close(listener);
    errno = cause;
    return -1;
}

static bool open_listener(server *s, problem *why) {
    char port[16];
    snprintf(port, sizeof port, "%d", s->config.port);
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV}, *addresses;
    int error = getaddrinfo(s->config.host, port, &hints, &addresses);
    const char *cause = error ? gai_strerror(error) : NULL;
    if (!error) {
        for (const struct addrinfo *a = addresses; a && s->listener < 0; a = a->ai_next)
            s->listener = listen_at(a);
        cause = strerror(errno);
        freeaddrinfo(addresses);
    }
    return s->listener >= 0 ||
           invalid(why, "cannot listen on %s port %s: %s", s->config.host, port, cause);
}

static void announce(const server *s) {
    struct sockaddr_storage address = {0};
    socklen_t size = sizeof address;
    char host[NI_MAXHOST] = "?", port[NI_MAXSERV] = "?";
    if (getsockname(s->listener, (struct sockaddr *)&address, &size) == 0)
        getnameinfo((struct sockaddr *)&address, size, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV);
    if (!s->config.token && strncmp(host, "127.", 4) != 0 && strcmp(host, "::1") != 0)
        server_log(&s->config, "warning: other machines can connect, and no token is set");
    bool brackets = address.ss_family == AF_INET6;
    server_log(&s->config, "listening on http://%s%s%s:%s (workers: %d, threads each: %d)",
               brackets ? "[" : "", host, brackets ? "]" : "", port, s->config.workers,
               (int)s->config.session.threads);
}

server *server_start(const server_config *config, problem *why) {
    server *s = calloc(1, sizeof *s);
    if (!s) {
        (void)no_memory(why);
        return NULL;
    }
    s->listener = -1;
    s->config = *config;
    s->config.session.on_warning = log_warning;
    s->config.session.user = &s->config;
    if (share_cpus(&s->config, why) && repository_open(&s->repository, &s->config, why) &&
        queue_start(&s->queue, &s->config, why) && open_listener(s, why) && http_start(s, why)) {
        announce(s);
        return s;
    }
    server_stop(s);
    return NULL;
}

void server_stop(server *s) {
    if (s->daemon)
        http_stop(s);
    if (s->listener >= 0)
        close(s->listener);
    queue_stop(&s->queue);
    repository_close(&s->repository);
    free(s);
}

#include "server/support/listener.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static bool is_loopback(const char *text) {
    struct in6_addr six;
    unsigned char four[4];
    if (inet_pton(AF_INET, text, four) == 1)
        return four[0] == IN_LOOPBACKNET;
    return inet_pton(AF_INET6, text, &six) == 1 &&
           (IN6_IS_ADDR_LOOPBACK(&six) ||
            (IN6_IS_ADDR_V4MAPPED(&six) && six.s6_addr[12] == IN_LOOPBACKNET));
}

bool is_own_address(const char *text) {
    return is_loopback(text) || strcmp(text, "0.0.0.0") == 0 || strcmp(text, "::") == 0;
}

static int listen_at(const struct addrinfo *address) {
    int on = 1, made = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (made < 0)
        return -1;
    setsockopt(made, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    if (bind(made, address->ai_addr, address->ai_addrlen) == 0 && listen(made, SOMAXCONN) == 0)
        return made;
    int cause = errno;
    close(made);
    errno = cause;
    return -1;
}

static void describe(listener *l) {
    struct sockaddr_storage address = {0};
    socklen_t size = sizeof address;
    char host[64] = "?", port[16] = "?";
    if (getsockname(l->socket, (struct sockaddr *)&address, &size) == 0)
        getnameinfo((struct sockaddr *)&address, size, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV);
    snprintf(l->address, sizeof l->address, address.ss_family == AF_INET6 ? "[%s]:%s" : "%s:%s",
             host, port);
    l->is_loopback = is_loopback(host);
}

bool listener_open(listener *l, const char *host, int port, problem *why) {
    *l = (listener){-1};
    char service[16];
    snprintf(service, sizeof service, "%d", port);
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV}, *addresses;
    int error = getaddrinfo(host, service, &hints, &addresses);
    const char *cause = error ? gai_strerror(error) : NULL;
    if (!error) {
        for (const struct addrinfo *a = addresses; a && l->socket < 0; a = a->ai_next)
            l->socket = listen_at(a);
        cause = strerror(errno);
        freeaddrinfo(addresses);
    }
    if (l->socket < 0)
        return invalid(why, "cannot listen on %s port %d: %s", host, port, cause);
    describe(l);
    return true;
}

void listener_close(listener *l) {
    if (l->socket >= 0)
        close(l->socket);
    l->socket = -1;
}

#include <ctype.h>
#include <jansson.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "cli/commands/commands.h"
#include "cli/support/files.h"
#include "cli/support/model.h"
#include "cli/support/report.h"
#include "cli/support/text.h"
#include "server/server.h"

#define TOKEN_VARIABLE "TARN_SERVE_TOKEN"

enum { DEFAULT_PORT = 8000, DEFAULT_GRPC_PORT = 8001, ANY_PORT = -1, MAX_PORT = 65535 };
enum { UNSAID, REFUSED, ALLOWED };

static bool parse_port(const flag *self, const char *text, void *field) {
    int *port = field;
    *port = ANY_PORT;
    if (strcmp(text, "0") == 0 || (parse_positive(self, text, port) && *port <= MAX_PORT))
        return true;
    return fail("expected a port from 0 to %d", MAX_PORT);
}

/* In any of Triton's spellings. */
static bool parse_permission(const flag *self, const char *text, void *field) {
    static const char *const words[] = {"false", "true", "0", "1", "off", "on"};
    for (size_t i = 0; i < sizeof words / sizeof *words; i++) {
        if (strcasecmp(text, words[i]) == 0) {
            *(int *)field = i % 2 ? ALLOWED : REFUSED;
            return true;
        }
    }
    return fail("expected %s", self->value);
}

static const flag serve_flags[] = {
    {"host", "H", parse_path, SETTING(serve.host), "address to listen on (default: 127.0.0.1)"},
    {"port", "P", parse_port, SETTING(serve.port), "0 takes any free port (default: 8000)"},
    {"grpc-port", "P", parse_port, SETTING(serve.grpc_port), "also serve gRPC, on this port"},
    {"metrics-port", "P", parse_port, SETTING(serve.metrics_port),
     "also give /metrics on this port"},
    {"allow-host", "NAME", parse_repeated, SETTING(serve.allowed_hosts),
     "on loopback, also answer to this name, or * for any"},
    {"token-file", "FILE", parse_path, SETTING(serve.token_file),
     "require this bearer token (default: $" TOKEN_VARIABLE ")"},
    {"allow-load", NULL, parse_switch, SETTING(serve.allow_load),
     "let clients load and unload models"},
    {"workers", "N", parse_positive, SETTING(serve.workers),
     "runs at once (default: CPUs / threads)"},
    {"max-batch", "N", parse_positive, SETTING(serve.max_batch),
     "join requests into batches of up to N rows"},
    {"batch-wait-us", "N", parse_positive, SETTING(serve.batch_wait_us),
     "longest wait for a batch to fill (default: none)"},
    {"max-queue", "N", parse_positive, SETTING(serve.max_queue),
     "requests that may wait (default: 128)"},
    {"max-connections", "N", parse_positive, SETTING(serve.max_connections),
     "open connections (default: 4096)"},
    {"max-body-mb", "N", parse_positive, SETTING(serve.max_body_mb),
     "largest request (default: 64)"},
    {"max-response-mb", "N", parse_positive, SETTING(serve.max_response_mb),
     "largest response (default: 256)"},
    {"max-in-flight-mb", "N", parse_positive, SETTING(serve.max_in_flight_mb),
     "memory of all requests (default: 256, or 4 largest)"},
    {"request-timeout-ms", "N", parse_positive, SETTING(serve.request_ms),
     "time for one request (default: 60000)"},
    {"idle-timeout-s", "N", parse_positive, SETTING(serve.idle_seconds),
     "silence that closes a connection (default: 60)"},
    {0},
};

/* Those with which KServe starts Triton. */
static const flag triton_flags[] = {
    {"model-store", "PATH", parse_repeated, SETTING(operands), "the same as PATH"},
    {"model-repository", "PATH", parse_repeated, SETTING(operands), "the same as PATH"},
    {"http-port", "P", parse_port, SETTING(serve.port), "the same as --port"},
    {"allow-http", "true|false", parse_permission, SETTING(serve.allow_http), "default: true"},
    {"allow-grpc", "true|false", parse_permission, SETTING(serve.allow_grpc),
     "true alone means --grpc-port 8001"},
    {0},
};

/* *token is the caller's to free, and stays NULL if none is set. */
static bool read_token(const char *path, char **token) {
    const char *variable = getenv(TOKEN_VARIABLE);
    if (!path && !variable)
        return true;
    file_bytes text = {0};
    if (!path)
        text = (file_bytes){format("%s", variable), strlen(variable)};
    else if (!read_file(path, &text))
        return false;
    *token = text.data;
    while (text.size && isspace((unsigned char)text.data[text.size - 1]))
        text.data[--text.size] = '\0';
    bool valid = text.size > 0;
    for (size_t i = 0; i < text.size; i++)
        valid &= isgraph((unsigned char)text.data[i]) != 0;
    return valid ||
           fail("%s: a token is one word of printable ASCII", path ? path : TOKEN_VARIABLE);
}

static void log_line(const char *line) {
    print_line(stderr, "tarn: %s", line);
}

static int or_default(int given, int otherwise) {
    return given ? given : otherwise;
}

static int port_or(int given, int otherwise) {
    return given == ANY_PORT ? 0 : or_default(given, otherwise);
}

static server_config configure(const settings *s, const char *token) {
    const serve_settings *given = &s->serve;
    tarn_session_options session = session_options(s);
    /* A client chooses the shapes, so a model's memory is never left unbounded. */
    session.memory_limit = (uint64_t)or_default(s->memory_limit_mib, 4096) << 20;
    size_t body_mb = (size_t)or_default(given->max_body_mb, 64);
    size_t in_flight_mb = given->max_in_flight_mb ? (size_t)given->max_in_flight_mb
                          : body_mb > 64          ? 4 * body_mb
                                                  : 256;
    int default_grpc_port = given->allow_grpc == ALLOWED ? DEFAULT_GRPC_PORT : NO_PORT;
    return (server_config){
        .paths = s->operands.items,
        .path_count = s->operands.count,
        .host = given->host ? given->host : "127.0.0.1",
        .http_port = given->allow_http == REFUSED ? NO_PORT : port_or(given->port, DEFAULT_PORT),
        .grpc_port =
            given->allow_grpc == REFUSED ? NO_PORT : port_or(given->grpc_port, default_grpc_port),
        .metrics_port = port_or(given->metrics_port, NO_PORT),
        .allowed_hosts = given->allowed_hosts.items,
        .allowed_host_count = given->allowed_hosts.count,
        .token = token,
        .allow_load = given->allow_load,
        .session = session,
        .workers = given->workers,
        .max_batch = given->max_batch,
        .batch_wait_us = given->batch_wait_us,
        .max_body_bytes = body_mb << 20,
        .max_in_flight_bytes = in_flight_mb << 20,
        .max_response_bytes = (size_t)or_default(given->max_response_mb, 256) << 20,
        .max_connections = or_default(given->max_connections, 4096),
        .max_queue = or_default(given->max_queue, 128),
        .idle_seconds = or_default(given->idle_seconds, 60),
        .request_ms = or_default(given->request_ms, 60000),
        .log = log_line,
    };
}

static bool serve_until_signalled(const server_config *config) {
    /* Blocked before any thread starts, so that only sigwait() sees them. */
    sigset_t stops;
    sigemptyset(&stops);
    sigaddset(&stops, SIGTERM);
    sigaddset(&stops, SIGINT);
    pthread_sigmask(SIG_BLOCK, &stops, NULL);
    signal(SIGPIPE, SIG_IGN);
    json_set_alloc_funcs(malloc, free); /* a want of memory fails one request, not the server */

    problem why = {0};
    server *running = server_start(config, &why);
    if (!running)
        return fail("%s", why.message);
    int received;
    sigwait(&stops, &received);
    pthread_sigmask(SIG_UNBLOCK, &stops, NULL); /* a second signal ends the program at once */
    log_line("stopping");
    server_stop(running);
    return true;
}

static bool serve(const settings *s) {
    char *token = NULL;
    bool ok = read_token(s->serve.token_file, &token);
    if (ok) {
        server_config config = configure(s, token);
        ok = config.http_port != NO_PORT || config.grpc_port != NO_PORT
                 ? serve_until_signalled(&config)
                 : fail("HTTP and gRPC are both off");
    }
    free(token);
    return ok;
}

const command serve_command = {
    .name = "serve",
    .operand = "PATH...",
    .summary = "Serve models over HTTP and gRPC to Triton and KServe clients",
    .details = "A PATH is a model, a folder of models, or a folder of NAME/VERSION/model.onnx.\n"
               "Here --memory-limit is 4096 by default, for each version of each model.\n\n"
               "  tarn serve net.onnx --port 8000",
    .flags = {serve_flags, triton_flags, session_flags},
    .run = serve,
};

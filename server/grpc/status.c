#include "server/grpc/status.h"

#include <stdio.h>
#include <string.h>

enum { STARTING_HEADERS = 3 };

static unsigned grpc_code(unsigned fault) {
    enum {
        OK,
        CANCELLED,
        INVALID_ARGUMENT = 3,
        DEADLINE_EXCEEDED,
        NOT_FOUND,
        PERMISSION_DENIED = 7,
        RESOURCE_EXHAUSTED,
        UNIMPLEMENTED = 12,
        INTERNAL,
        UNAVAILABLE,
        UNAUTHENTICATED = 16
    };
    static const unsigned pairs[][2] = {{0, OK},
                                        {FAULT_INVALID, INVALID_ARGUMENT},
                                        {FAULT_UNAUTHORIZED, UNAUTHENTICATED},
                                        {FAULT_FORBIDDEN, PERMISSION_DENIED},
                                        {FAULT_NOT_FOUND, NOT_FOUND},
                                        {FAULT_TOO_LARGE, RESOURCE_EXHAUSTED},
                                        {FAULT_WRONG_ENCODING, UNIMPLEMENTED},
                                        {FAULT_CANCELLED, CANCELLED},
                                        {FAULT_UNSUPPORTED, UNIMPLEMENTED},
                                        {FAULT_UNAVAILABLE, UNAVAILABLE},
                                        {FAULT_TIMED_OUT, DEADLINE_EXCEEDED}};
    for (size_t i = 0; i < sizeof pairs / sizeof *pairs; i++)
        if (pairs[i][0] == fault)
            return pairs[i][1];
    return INTERNAL;
}

static nghttp2_nv header(const char *name, const char *value) {
    return (nghttp2_nv){(uint8_t *)name, (uint8_t *)value, strlen(name), strlen(value)};
}

static void write_starting_headers(nghttp2_nv headers[STARTING_HEADERS]) {
    headers[0] = header(":status", "200");
    headers[1] = header("content-type", "application/grpc");
    headers[2] = header("grpc-accept-encoding", "identity,deflate,gzip");
}

void send_headers(nghttp2_session *session, int32_t stream, const nghttp2_data_provider *source) {
    nghttp2_nv headers[STARTING_HEADERS];
    write_starting_headers(headers);
    nghttp2_submit_response(session, stream, headers, STARTING_HEADERS, source);
}

/* A header's value may neither hold other bytes nor end in a space. */
static void percent_encode(const char *text, char *out) {
    for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
        if (*c >= ' ' && *c <= '~' && *c != '%' && (*c != ' ' || c[1]))
            *out++ = (char)*c;
        else
            out += sprintf(out, "%%%02X", *c);
    }
    *out = '\0';
}

void send_status(service *s, nghttp2_session *session, int32_t stream, const problem *outcome,
                 bool alone) {
    char code[8], text[3 * sizeof outcome->message];
    snprintf(code, sizeof code, "%u", grpc_code(outcome->status));
    s->grpc_responses[grpc_code(outcome->status)]++;
    nghttp2_nv headers[STARTING_HEADERS + 2];
    write_starting_headers(headers);
    size_t count = STARTING_HEADERS;
    headers[count++] = header("grpc-status", code);
    if (outcome->status) {
        percent_encode(outcome->message, text);
        headers[count++] = header("grpc-message", text);
    }
    if (alone)
        nghttp2_submit_response(session, stream, headers, count, NULL);
    else
        nghttp2_submit_trailer(session, stream, headers + STARTING_HEADERS,
                               count - STARTING_HEADERS);
}

/* Any bytes as an inference message, and as what follows the preface of a connection of HTTP/2.
 * That is to a service without models, which must get back all the memory that it lends. */
#include "echo.h"
#include "harness.h"
#include "server/grpc/codec.h"
#include "server/grpc/connection.h"
#include "server/support/clock.h"

#include <sched.h>
#include <stdlib.h>

static void as_message(tarn_string bytes) {
    inference n = {&(account){&(budget){1 << 24}}};
    buffer out = {.limit = 1 << 20, .account = n.account};
    unpacked question;
    problem why = {0};
    if (unpack(&pb__infer_request__descriptor, bytes, n.account, &question, &why) &&
        grpc_decode(question.message, echo_signature(), &n, &why) && echo(&n))
        grpc_encode(&n, "echo", 1, bytes.size % 2, &out, &why);
    unpacked_free(&question);
    buffer_clear(&out);
    settle(&n);
}

static void ignore_line(const char *line) {
    (void)line;
}

static void ignore_connection(connection *c) {
    (void)c;
}

static service *the_service(void) {
    static service s;
    const server_config config = {.host = "localhost",
                                  .allow_load = true,
                                  .max_body_bytes = 1 << 16,
                                  .max_response_bytes = 1 << 16,
                                  .max_in_flight_bytes = 1 << 17,
                                  .max_queue = 2,
                                  .idle_seconds = 1,
                                  .request_ms = 1000,
                                  .log = ignore_line};
    if (!s.config.log && !service_start(&s, &config, &(problem){0}))
        abort();
    s.checks_hosts = true;
    return &s;
}

static void await_mail(service *s, mailbox *box) {
    while (s->working)
        sched_yield();
    deliver_mail(box, ignore_connection);
}

static void as_connection(const uint8_t *data, size_t size) {
    enum { PIECE = 97, LONG_AFTER_US = 2000000 };
    service *s = the_service();
    mailbox box = {.event = -1};
    connection c = {s, &box};
    buffer out = {0};
    bool ok = connection_open(&c) &&
              connection_receive(&c, NGHTTP2_CLIENT_MAGIC, NGHTTP2_CLIENT_MAGIC_LEN);
    for (size_t at = 0; ok && at < size + 2 * PIECE; at += PIECE, out.size = 0) {
        if (at < size)
            ok = connection_receive(&c, data + at, size - at < PIECE ? size - at : PIECE);
        else
            connection_check_time(&c, now_us() + LONG_AFTER_US);
        if (at / PIECE % 3)
            await_mail(s, &box);
        ok = ok && connection_write(&c, &out, 1 << 16);
    }
    connection_close(&c);
    await_mail(s, &box);
    buffer_clear(&out);
    if (s->budget.used || s->in_flight)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    as_message((tarn_string){(const char *)data, size});
    as_connection(data, size);
    return 0;
}

/* Any bytes as a config.pbtxt, and as labels. What parses is applied to a model whose float input
 * "x", of shape [n, m], is its output. */
#include "harness.h"
#include "server/core/config/config.h"
#include "server/grpc/codec.h"

#include <stdlib.h>
#include <string.h>

static tarn_session *the_session(void) {
#define PORT "\x0f\x0a\x01x\x12\x0a\x0a\x08\x08\x01\x12\x04\x0a\x00\x0a\x00"
    static const char model[] = "\x08\x08\x42\x02\x10\x0d\x3a\x22\x5a" PORT "\x62" PORT;
    static tarn_session *session;
    tarn_session_options options = TARN_SESSION_OPTIONS_INIT;
    options.threads = 1;
    if (!session &&
        !is_success(tarn_session_open_memory(model, sizeof model - 1, &options, &session)))
        abort();
    return session;
}

static void apply(model_config *c) {
    problem why = {0};
    buffer bytes = {0};
    buffer_add(&bytes, (int64_t[]){2, 1, 3}, 3 * sizeof(int64_t));
    config_choose_versions(c, &bytes, &why);
    signature s;
    if (signature_of(tarn_session_info(the_session()), &s, &why) &&
        config_shape_ports(c, &s, &why)) {
        schedule plan = {0};
        config_schedule(c, &s, &plan);
        json_t *whole = config_describe(c, "m", &s, &plan, false);
        pack_json(whole, &pb__config__descriptor, &bytes);
        json_decref(whole);
        config_warm_up(c, &s, the_session(), 1 << 16, 5, &why);
    }
    signature_free(&s);
    buffer_clear(&bytes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    model_config c = {"/dev/null"};
    if (config_parse(&c, "m", (const char *)data, size, &(problem){0}))
        apply(&c);
    config_free(&c);

    char *text = calloc(size + 1, 1);
    labels names;
    if (!text)
        abort();
    labels_parse(memcpy(text, data, size), size, &names, &(problem){0});
    labels_free(&names);
    return 0;
}

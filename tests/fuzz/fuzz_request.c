/* Any bytes as an inference request over HTTP: JSON, and then binary tensors after the first NUL.
 * They are inflated first if they can be. What decodes is encoded again as the response. */
#include "echo.h"
#include "harness.h"
#include "server/http/codec.h"
#include "server/support/compression.h"

#include <string.h>

static void answer(const char *body, size_t size) {
    inference n = {&(account){&(budget){1 << 24}}};
    buffer out = {.limit = 1 << 20, .account = n.account};
    size_t json_size = strnlen(body, size);
    if (http_decode((tarn_string){body, size}, json_size, echo_signature(), &n, &(problem){0}) &&
        echo(&n))
        http_encode(&n, "echo", 1, &out, &json_size, &(problem){0});
    buffer_clear(&out);
    settle(&n);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    buffer inflated = {.limit = 1 << 20};
    buffer_add(&inflated, data, size);
    if (buffer_inflate(&inflated, &(problem){0}) && inflated.size)
        answer(inflated.data, inflated.size);
    else
        answer((const char *)data, size);
    buffer_clear(&inflated);
    return 0;
}

/* Any bytes as an inference request: JSON, and then binary tensors after the first NUL. What
 * decodes is encoded again as the response. */
#include "harness.h"
#include "server/inference.h"

#include <stdlib.h>
#include <string.h>

/* A model with an optional input of any shape for each type, named "1", "2" and so on, and an
 * output of the same name. */
static const tarn_model_info *echo_model(void) {
    static const char *const names[] = {"1", "2", "3",  "4",  "5",  "6", "7",
                                        "8", "9", "10", "11", "12", "13"};
    enum { COUNT = sizeof names / sizeof *names };
    static tarn_port ports[COUNT];
    static const tarn_port *list[COUNT];
    static const tarn_model_info model = {
        .inputs = list, .input_count = COUNT, .outputs = list, .output_count = COUNT};
    for (int i = 0; i < COUNT; i++) {
        ports[i] =
            (tarn_port){names[i], .type = (tarn_dtype)(i + 1), .rank = -1, .has_default = true};
        list[i] = &ports[i];
    }
    return &model;
}

static void echo(const inference *request) {
    inference response = *request;
    response.outputs = request->inputs;
    if (request->input_count < response.output_count)
        response.output_count = request->input_count;
    buffer out = {.limit = 1 << 20};
    size_t json_size;
    inference_encode(&response, "echo", 1, &out, &json_size, &(problem){0});
    free(out.data);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const char *body = (const char *)data;
    inference request;
    if (inference_decode(body, size, strnlen(body, size), echo_model(), &request, &(problem){0})) {
        for (size_t i = 0; i < request.input_count; i++)
            read_value(request.inputs[i].value);
        echo(&request);
    }
    inference_free(&request);
    return 0;
}

#include "echo.h"

#include <stdlib.h>

#include "harness.h"

const signature *echo_signature(void) {
    static const char *const names[] = {"1", "2", "3",  "4",  "5",  "6", "7",
                                        "8", "9", "10", "11", "12", "13"};
    enum { COUNT = sizeof names / sizeof *names };
    static served_port ports[COUNT];
    static const signature s = {{ports, COUNT}, {ports, COUNT}, .batchable = true};
    for (int i = 0; i < COUNT; i++)
        ports[i] = (served_port){names[i], datatype_of((tarn_dtype)(i + 1)), true, .outer = {ANY}};
    return &s;
}

bool echo(inference *n) {
    for (size_t i = 0; i < n->input_count; i++)
        read_value(n->inputs[i].value);
    for (size_t i = 0; i < n->output_count; i++) {
        const tarn_value *x = NULL;
        for (size_t k = 0; k < n->input_count; k++)
            x = n->inputs[k].name == n->outputs[i].name ? n->inputs[k].value : x;
        if (!x || !is_success(tarn_tensor_create(tarn_value_dtype(x), tarn_tensor_dims(x),
                                                 tarn_tensor_rank(x), tarn_tensor_data(x),
                                                 &n->outputs[i].value)))
            return false;
    }
    return inference_present(n, &(problem){0});
}

void settle(inference *n) {
    if (n->account->held != n->account->budget->used ||
        n->account->held > n->account->budget->limit)
        abort();
    inference_free(n);
}

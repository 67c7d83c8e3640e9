/* Runs a model that maps one float32 tensor to another, on zeros: run_model MODEL.onnx */
#include <stdio.h>
#include <stdlib.h>
#include <tarn/tarn.h>

static void check(tarn_status *status) {
    if (!status)
        return;
    fprintf(stderr, "%s\n", tarn_status_message(status));
    tarn_status_free(status);
    exit(1);
}

int main(int argc, char **argv) {
    tarn_session *session;
    check(tarn_session_open(argc > 1 ? argv[1] : "model.onnx", NULL, &session));
    const tarn_model_info *info = tarn_session_info(session);
    if (info->input_count == 0 || info->output_count == 0)
        return fputs("the model needs an input and an output\n", stderr), 1;

    const tarn_port *port = info->inputs[0];
    int64_t dims[8];
    size_t rank = 0;
    for (; rank < 8 && (int32_t)rank < port->rank; rank++)
        dims[rank] = port->dims[rank] < 0 ? 1 : port->dims[rank]; /* 1 for a dynamic batch */
    tarn_binding input = {port->name, NULL}, output = {info->outputs[0]->name, NULL};
    check(tarn_tensor_create(TARN_FLOAT32, dims, rank, NULL, &input.value)); /* NULL: zeros */
    check(tarn_session_run(session, NULL, &input, 1, &output, 1));

    const float *values = tarn_tensor_data(output.value);
    if (tarn_value_dtype(output.value) == TARN_FLOAT32)
        for (size_t i = 0; i < tarn_tensor_count(output.value); i++)
            printf("%g\n", values[i]);
    tarn_value_free(output.value);
    tarn_value_free(input.value);
    tarn_session_free(session);
    return 0;
}

#include "job.h"

#include <stdlib.h>
#include <string.h>

#include "clock.h"
#include "tensor_in.h"

int64_t job_rows(const job *j) {
    const inference *request = j->request;
    const tarn_model_info *info = tarn_session_info(j->version->session);
    /* Inputs with a default come last. They are weights, and have no rows. */
    if (!j->version->batchable || request->input_count == 0 ||
        info->inputs[request->input_count - 1]->has_default)
        return 0;
    int64_t rows = tarn_tensor_dims(request->inputs[0].value)[0];
    for (size_t i = 1; i < request->input_count; i++)
        if (tarn_tensor_dims(request->inputs[i].value)[0] != rows)
            return 0;
    return rows;
}

bool jobs_match(const job *a, const job *b) {
    const inference *x = a->request, *y = b->request;
    if (a->version != b->version || x->output_count != y->output_count)
        return false;
    for (size_t i = 0; i < x->output_count; i++)
        if (x->outputs[i].name != y->outputs[i].name)
            return false;
    for (size_t i = 0; i < x->input_count; i++) {
        const tarn_value *p = x->inputs[i].value, *q = y->inputs[i].value;
        size_t bytes = (tarn_tensor_rank(p) - 1) * sizeof(int64_t);
        if (memcmp(tarn_tensor_dims(p) + 1, tarn_tensor_dims(q) + 1, bytes) != 0)
            return false;
    }
    return true;
}

static bool run(const job *j, inference *request, problem *why) {
    int64_t start = now_us();
    if (start >= j->deadline_us)
        return refuse(why, HTTP_TIMED_OUT, "the request ran out of time");
    tarn_run_options options = TARN_RUN_OPTIONS_INIT;
    options.timeout_ms = (uint64_t)(j->deadline_us - start + 999) / 1000;
    tarn_status *status =
        tarn_session_run(j->version->session, &options, request->inputs, request->input_count,
                         request->outputs, request->output_count);
    histogram_add(&j->metrics->run_time, now_us() - start);
    return succeeded(status, why);
}

static size_t byte_size(const tarn_value *tensor) {
    return tarn_tensor_count(tensor) * tarn_dtype_size(tarn_value_dtype(tensor));
}

/* A tensor like `model` but for its first dimension, with a copy of `data`. */
static bool with_rows(const tarn_value *model, int64_t rows, const void *data,
                      tarn_value **tensor) {
    int64_t dims[MAX_TENSOR_RANK];
    size_t rank = tarn_tensor_rank(model);
    if (rank > MAX_TENSOR_RANK)
        return false;
    memcpy(dims, tarn_tensor_dims(model), rank * sizeof *dims);
    dims[0] = rows;
    return succeeded(tarn_tensor_create(tarn_value_dtype(model), dims, rank, data, tensor),
                     &(problem){0});
}

static bool join_input(const job *first, size_t index, int64_t rows, tarn_binding *joined) {
    buffer elements = {0};
    for (const job *j = first; j; j = j->next) {
        const tarn_value *part = j->request->inputs[index].value;
        buffer_add(&elements, tarn_tensor_data(part), byte_size(part));
    }
    const tarn_binding *like = &first->request->inputs[index];
    joined->name = like->name;
    bool ok = !elements.failed && with_rows(like->value, rows, elements.data, &joined->value);
    free(elements.data);
    return ok;
}

/* Makes a matrix into maps again, if there are keys. */
static bool with_keys(tarn_value *keys, tarn_value **value) {
    if (!keys)
        return true;
    tarn_value *matrix = *value;
    *value = NULL;
    bool ok = succeeded(tarn_map_create(keys, matrix, value), &(problem){0});
    tarn_value_free(matrix);
    return ok;
}

static bool split_output(job *first, size_t index, int64_t rows, const tarn_value *output) {
    const tarn_value *whole = output_tensor(output);
    if (tarn_tensor_rank(whole) == 0 || tarn_tensor_dims(whole)[0] != rows)
        return false;
    const char *data = tarn_tensor_data(whole);
    size_t row_bytes = byte_size(whole) / (size_t)rows, at = 0;
    for (job *j = first; j; at += (size_t)j->rows * row_bytes, j = j->next)
        if (!with_rows(whole, j->rows, row_bytes ? data + at : NULL,
                       &j->request->outputs[index].value) ||
            !with_keys(tarn_map_keys(output), &j->request->outputs[index].value))
            return false;
    return true;
}

static bool run_together(job *first) {
    const inference *like = first->request;
    int64_t rows = 0;
    for (const job *j = first; j; j = j->next)
        rows += j->rows;
    inference batch = {.inputs = calloc(like->input_count + 1, sizeof *batch.inputs),
                       .outputs = calloc(like->output_count + 1, sizeof *batch.outputs)};
    bool ok = batch.inputs && batch.outputs;
    for (; ok && batch.input_count < like->input_count; batch.input_count++)
        ok = join_input(first, batch.input_count, rows, &batch.inputs[batch.input_count]);
    for (; ok && batch.output_count < like->output_count; batch.output_count++)
        batch.outputs[batch.output_count].name = like->outputs[batch.output_count].name;
    ok = ok && run(first, &batch, &(problem){0});
    for (size_t i = 0; ok && i < batch.output_count; i++)
        ok = split_output(first, i, rows, batch.outputs[i].value);
    inference_free(&batch);
    return ok;
}

void jobs_run(job *first) {
    if (first->next && run_together(first))
        return;
    /* Also after a batch fails, so that one bad request cannot spoil the others. */
    for (job *j = first; j; j = j->next) {
        for (size_t i = 0; i < j->request->output_count; i++) {
            tarn_value_free(j->request->outputs[i].value);
            j->request->outputs[i].value = NULL;
        }
        run(j, j->request, &j->failure);
    }
}

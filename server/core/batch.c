#include "server/core/batch.h"

#include <stdlib.h>
#include <string.h>

#include "server/support/clock.h"

bool batch_matches(const request *a, const request *b) {
    const inference *x = &a->inference, *y = &b->inference;
    if (a->version != b->version || x->output_count != y->output_count)
        return false;
    for (size_t i = 0; i < x->output_count; i++)
        if (x->outputs[i].name != y->outputs[i].name)
            return false;
    for (size_t i = 0; i < x->input_count; i++) {
        const tarn_value *p = x->inputs[i].value, *q = y->inputs[i].value;
        size_t bytes = (tarn_tensor_rank(p) - 1) * sizeof(int64_t);
        if (tarn_tensor_rank(p) != tarn_tensor_rank(q) ||
            memcmp(tarn_tensor_dims(p) + 1, tarn_tensor_dims(q) + 1, bytes) != 0)
            return false;
    }
    return true;
}

/* The requests from `first` up to `end` that one run serves. */
typedef struct watch {
    request *first, *end;
    int64_t next_check_us;
} watch;

/* A run goes on for as long as anyone wants it. */
static bool should_stop(void *user) {
    watch *w = user;
    int64_t now = now_us();
    if (now < w->next_check_us)
        return false;
    bool is_wanted = false;
    w->next_check_us = now + PATIENCE_US;
    for (request *r = w->first; r != w->end; r = r->next) {
        if (r->failure.status || request_is_abandoned(r))
            continue;
        is_wanted = true;
        w->next_check_us = sooner(w->next_check_us, r->deadline_us);
    }
    return !is_wanted;
}

static bool run(request *first, request *end, inference *n, problem *why) {
    int64_t start = now_us(), input_us = 0;
    watch w = {first, end, start + PATIENCE_US};
    for (const request *r = first; r != end; r = r->next) {
        w.next_check_us = sooner(w.next_check_us, r->deadline_us);
        input_us += r->input_us;
    }
    tarn_run_options options = TARN_RUN_OPTIONS_INIT;
    options.should_stop = should_stop;
    options.user = &w;
    tarn_status *status = tarn_session_run(first->version->session, &options, n->inputs,
                                           n->input_count, n->outputs, n->output_count);
    int64_t taken = now_us() - start;
    histogram_add(&first->model->metrics.run_time, taken);
    for (request *r = first; r != end; r = r->next)
        r->infer_us = taken;
    if (!status)
        stats_add_run(first->version->stats, n->rows ? n->rows : 1, input_us, taken);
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

static bool join_input(const request *first, size_t index, int64_t rows, tarn_binding *joined) {
    buffer elements = {0};
    for (const request *r = first; r; r = r->next) {
        const tarn_value *part = r->inference.inputs[index].value;
        buffer_add(&elements, tarn_tensor_data(part), byte_size(part));
    }
    const tarn_binding *like = &first->inference.inputs[index];
    joined->name = like->name;
    bool ok =
        !elements.failure.status && with_rows(like->value, rows, elements.data, &joined->value);
    buffer_clear(&elements);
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

static bool split_output(request *first, size_t index, int64_t rows, const tarn_value *output) {
    const tarn_value *whole = output_tensor(output);
    if (tarn_tensor_rank(whole) == 0 || tarn_tensor_dims(whole)[0] != rows)
        return false;
    const char *data = tarn_tensor_data(whole);
    size_t row_bytes = byte_size(whole) / (size_t)rows, at = 0;
    for (request *r = first; r; at += (size_t)r->inference.rows * row_bytes, r = r->next)
        if (!with_rows(whole, r->inference.rows, row_bytes ? data + at : NULL,
                       &r->inference.outputs[index].value) ||
            !with_keys(tarn_map_keys(output), &r->inference.outputs[index].value))
            return false;
    return true;
}

static bool run_together(request *first) {
    const inference *like = &first->inference;
    int64_t rows = 0;
    for (const request *r = first; r; r = r->next)
        rows += r->inference.rows;
    inference batch = {.rows = rows,
                       .inputs = calloc(like->input_count + 1, sizeof *batch.inputs),
                       .outputs = calloc(like->output_count + 1, sizeof *batch.outputs)};
    bool ok = batch.inputs && batch.outputs;
    for (; ok && batch.input_count < like->input_count; batch.input_count++)
        ok = join_input(first, batch.input_count, rows, &batch.inputs[batch.input_count]);
    for (; ok && batch.output_count < like->output_count; batch.output_count++)
        batch.outputs[batch.output_count].name = like->outputs[batch.output_count].name;
    ok = ok && run(first, NULL, &batch, &(problem){0});
    for (size_t i = 0; ok && i < batch.output_count; i++)
        ok = split_output(first, i, rows, batch.outputs[i].value);
    inference_free(&batch);
    return ok;
}

void batch_run(request *first) {
    if (first->next && run_together(first))
        return;
    /* Also after a batch fails, so that one bad request cannot spoil the others. */
    for (request *r = first; r; r = r->next) {
        for (size_t i = 0; i < r->inference.output_count; i++) {
            tarn_value_free(r->inference.outputs[i].value);
            r->inference.outputs[i].value = NULL;
        }
        problem cause;
        if (!r->failure.status && !run(r, r->next, &r->inference, &cause) && !r->failure.status)
            r->failure = cause;
    }
}

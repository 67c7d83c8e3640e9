/* model_warmup. The samples take the way of any request, and so are checked as one. */
#include <stdlib.h>
#include <string.h>

#include "server/core/config/fields.h"
#include "server/core/tensors/inference.h"
#include "server/support/clock.h"

/* From 0 to 1, so that integers are 0, which is a valid index. */
static bool fill_randomly(tarn_value *tensor, problem *why) {
    tarn_dtype type = tarn_value_dtype(tensor);
    unsigned short state[3] = {1};
    char *data = tarn_tensor_data(tensor);
    for (size_t i = 0; type != TARN_STRING && i < tarn_tensor_count(tensor); i++)
        if (!succeeded(tarn_convert(TARN_FLOAT64, &(double){erand48(state)}, type,
                                    data + i * tarn_dtype_size(type), 1),
                       why))
            return false;
    return true;
}

/* The file holds one row. */
static bool fill_from_file(place at, const tensor_form *form, int64_t rows, size_t max_bytes,
                           problem *why) {
    buffer row = {.limit = max_bytes}, all = {.account = form->account};
    problem cause;
    bool ok = read_named_file(at, "warmup", &row, why);
    for (int64_t i = 0; ok && row.size && i < rows && !all.failure.status; i++)
        buffer_add(&all, row.data, row.size);
    ok = ok && ((buffer_is_sound(&all, "it", &cause) &&
                 tensor_from_bytes(form, all.data, all.size, &cause)) ||
                misconfigured(at, why, "warm-up: %s", cause.message));
    buffer_clear(&row);
    buffer_clear(&all);
    return ok;
}

static bool add_input(place at, const char *name, int64_t rows, inference *n, problem *why) {
    problem cause;
    const served_port *port = inference_input(n, (tarn_string){name, strlen(name)}, &cause);
    if (!port)
        return misconfigured(at, why, "warm-up: %s", cause.message);
    dim_list shape;
    if (!check_type(at, port, why) || !read_dims(at, n->signature->batched, &shape, why))
        return false;
    if (n->signature->batched)
        shape.dims[0] = rows;
    tensor_form form;
    place file = {at.config, at.message, "input_data_file"};
    bool has_file = *text_in(at.message, file.field);
    if (!inference_declare(n, port, (tarn_string){port->type->name, strlen(port->type->name)},
                           shape.dims, (size_t)shape.rank, &form, &cause) ||
        !(has_file || tensor_make(&form, NULL, &cause)))
        return misconfigured(at, why, "warm-up input \"%.100s\": %s", name, cause.message);
    if (has_file)
        return fill_from_file(file, &form, n->signature->batched ? rows : 1,
                              n->account->budget->limit, why);
    return !json_object_get(at.message, "random_data") || fill_randomly(*form.tensor, why);
}

static bool run_sample(inference *n, tarn_session *session, int64_t count, int64_t deadline_us,
                       problem *why) {
    for (int64_t i = 0; i < count || !i; i++) {
        int64_t left_us = deadline_us - now_us();
        if (left_us <= 0)
            return invalid(why, "it takes longer than a request may");
        tarn_run_options options = TARN_RUN_OPTIONS_INIT;
        options.timeout_ms = (uint64_t)left_us / 1000 + 1;
        if (!succeeded(tarn_session_run(session, &options, n->inputs, n->input_count, n->outputs,
                                        n->output_count),
                       why))
            return false;
        for (size_t k = 0; k < n->output_count; k++) {
            tarn_value_free(n->outputs[k].value);
            n->outputs[k].value = NULL;
        }
    }
    return true;
}

bool config_warm_up(const model_config *c, const signature *s, tarn_session *session,
                    size_t max_bytes, int time_ms, problem *why) {
    const json_t *samples = json_object_get(c->text.root, "model_warmup");
    bool ok = true;
    for (size_t i = 0; ok && i < json_array_size(samples); i++) {
        const json_t *sample = json_array_get(samples, i);
        int64_t rows = number_in(sample, "batch_size");
        inference n = {&(account){&(budget){max_bytes}}};
        ok = inference_start(&n, s, why);
        const char *name;
        json_t *input;
        json_object_foreach(json_object_get(sample, "inputs"), name, input) {
            ok = ok && add_input((place){c, input, "dims"}, name, rows ? rows : 1, &n, why);
        }
        problem cause;
        ok = ok && ((inference_complete(&n, false, &cause) &&
                     run_sample(&n, session, number_in(sample, "count"),
                                now_us() + (int64_t)time_ms * 1000, &cause)) ||
                    misconfigured(((place){c, sample, ""}), why, "warm-up: %s", cause.message));
        inference_free(&n);
    }
    return ok;
}

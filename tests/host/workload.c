#include "workload.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <tarn/pool.h>
#include <unistd.h>

/* Not exit(), since other threads may be at work. */
void require(bool holds, const char *what) {
    if (holds)
        return;
    fputs(what, stderr);
    _exit(EXIT_FAILURE);
}

static void check(tarn_status *status) {
    require(!status, tarn_status_message(status));
}

static tarn_value *read_tensor(const char *folder, int set, const char *role) {
    char *path;
    require(asprintf(&path, "%s/test_data_set_%d/%s_0.pb", folder, set, role) > 0, "no memory");
    FILE *file = fopen(path, "rb");
    require(file && fseek(file, 0, SEEK_END) == 0, path);
    size_t size = (size_t)ftell(file);
    char *bytes = malloc(size);
    require(bytes && fseek(file, 0, SEEK_SET) == 0 && fread(bytes, 1, size, file) == size, path);
    tarn_value *value;
    check(tarn_value_decode(TARN_TENSOR, bytes, size, &value));
    fclose(file);
    free(bytes);
    free(path);
    return value;
}

static tarn_value *filled(const int64_t *dims, size_t rank, float value) {
    tarn_value *tensor;
    check(tarn_tensor_create(TARN_FLOAT32, dims, rank, NULL, &tensor));
    float *data = tarn_tensor_data(tensor);
    for (size_t i = 0, count = tarn_tensor_count(tensor); i < count; i++)
        data[i] = value;
    return tensor;
}

static void require_close(const tarn_value *got, const tarn_value *expected, const char *what) {
    const float *a = tarn_tensor_data(got), *b = tarn_tensor_data(expected);
    for (size_t i = 0, count = tarn_tensor_count(expected); i < count; i++)
        require(fabsf(a[i] - b[i]) < 1e-3f, what);
}

static void run_model(const workload *w, int model, int set) {
    const char *folder = w->folders[model];
    tarn_value *expected = read_tensor(folder, set, "output");
    tarn_binding x = {"x", read_tensor(folder, set, "input")};
    tarn_binding y = {"y", filled(tarn_tensor_dims(expected), tarn_tensor_rank(expected), NAN)};
    check(tarn_session_run(w->sessions[model], &w->run_options, &x, 1, &y, 1));
    require_close(y.value, expected, folder);
    tarn_value_free(x.value);
    tarn_value_free(y.value);
    tarn_value_free(expected);
}

/* The mean of pairs of threes is three, and its gradient gives each of a pair a half. */
static void run_pool_api(int threads) {
    const int64_t wide[] = {256, 512}, narrow[] = {256, 256};
    tarn_pool pool = TARN_POOL_INIT;
    pool.kind = TARN_POOL_AVERAGE;
    pool.threads = threads;
    pool.axes = &(tarn_pool_axis){.axis = 1, .kernel = 2, .stride = 2};
    pool.axis_count = 1;
    tarn_value *x = filled(wide, 2, 3), *y = filled(narrow, 2, NAN);
    tarn_value *means = filled(narrow, 2, 3), *halves = filled(wide, 2, 1.5f);
    check(tarn_pool_forward(&pool, x, y, NULL));
    require_close(y, means, "tarn_pool_forward");
    check(tarn_pool_backward(&pool, y, NULL, x));
    require_close(x, halves, "tarn_pool_backward");
    tarn_value_free(x);
    tarn_value_free(y);
    tarn_value_free(means);
    tarn_value_free(halves);
}

void workload_open(workload *w) {
    for (int i = 0; i < w->count; i++) {
        char *path;
        require(asprintf(&path, "%s/model.onnx", w->folders[i]) > 0, "no memory");
        check(tarn_session_open(path, &w->options, &w->sessions[i]));
        free(path);
    }
}

void workload_run(workload *w) {
    /* The data sets take turns, so that what an earlier run left in memory is never right. */
    int set = w->runs++ % 2;
    for (int i = 0; i < w->count; i++)
        run_model(w, i, set);
    run_pool_api(w->options.threads);
}

void workload_close(workload *w) {
    for (int i = 0; i < w->count; i++)
        tarn_session_free(w->sessions[i]);
}

void workload_do(const workload *w) {
    workload own = *w;
    workload_open(&own);
    workload_run(&own);
    workload_close(&own);
}

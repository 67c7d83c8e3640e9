/* Threads that share a session from its first run on, so that they also race to pack its weights.
 * scripts/check-threads runs this under ThreadSanitizer. */
#include "base/arithmetic.h"
#include "tests/unit/model_builder.h"

#include <criterion/criterion.h>
#include <pthread.h>
#include <string.h>

/* There are more shapes than cached plans, so plans are evicted all the while. */
enum { CHANNELS = 16, SHAPES = MAX_CACHED_PLANS + 3, WORKERS = 4, SMALLEST_SIDE = 14 };
enum {
    LARGEST_SIDE = SMALLEST_SIDE + SHAPES,
    MOST_NUMBERS = CHANNELS * LARGEST_SIDE * LARGEST_SIDE
};

static float numbers[MOST_NUMBERS];

/* Convolutions, pools and a product, then segments that depend on data and share constants. */
static tarn_session *open_network(int threads) {
    model_builder m = {.opset = 22};
    builder_input(&m, "x", TARN_FLOAT32, NULL);
    builder_input(&m, "bias", TARN_FLOAT32, NULL);
    builder_constant(&m, "bias", TARN_FLOAT32, &(shape){1, {CHANNELS}}, numbers);
    builder_constant(&m, "w", TARN_FLOAT32, &(shape){4, {CHANNELS, CHANNELS, 3, 3}}, numbers);
    builder_constant(&m, "dense", TARN_FLOAT32, &(shape){2, {CHANNELS, CHANNELS}}, numbers);
    builder_node(&m, "Conv", "x,w,bias", "a");
    builder_node(&m, "Relu", "a", "b");
    builder_node(&m, "MaxPool", "b", "c");
    builder_ints(&m, "kernel_shape", (int64_t[]){3, 3}, 2);
    builder_node(&m, "Conv", "c,w", "d");
    builder_ints(&m, "strides", (int64_t[]){2, 2}, 2);
    builder_node(&m, "Transpose", "d", "e");
    builder_ints(&m, "perm", (int64_t[]){0, 2, 3, 1}, 4);
    builder_node(&m, "MatMul", "e,dense", "f");
    builder_node(&m, "Flatten", "f", "rows");
    builder_int(&m, "axis", 3);
    builder_node(&m, "SequenceConstruct", "rows,dense", "parts");
    builder_node(&m, "ConcatFromSequence", "parts", "g");
    builder_int(&m, "axis", 0);
    builder_node(&m, "Softsign", "g", "y");
    /* A wrong hint: the warning about it is given once, by whichever thread is first. */
    builder_output(&m, "y", TARN_FLOAT32, &(shape){1, {1}});
    tarn_session_options options = {sizeof options, .threads = threads};
    tarn_session *session;
    assert_success(builder_open(&m, &options, &session));
    return session;
}

/* A run's first poll comes before its planning. Meeting there makes the runs overlap on any
 * machine, and leaves no lock between them that would hide a race. */
static bool meet_once(void *place) {
    pthread_barrier_t **meeting = place;
    if (*meeting)
        pthread_barrier_wait(*meeting);
    *meeting = NULL;
    return false;
}

/* Some runs feed the bias, which makes the session read the model again. NULL on failure. */
static tarn_value *run_shape(tarn_session *session, int index, pthread_barrier_t *meeting) {
    tarn_run_options options = {sizeof options, .should_stop = meet_once, .user = &meeting};
    int64_t dims[] = {1, CHANNELS, SMALLEST_SIDE + index, LARGEST_SIDE - index % 3};
    tarn_binding in[] = {{"x"}, {"bias"}}, out = {"y"};
    tarn_status_free(tarn_tensor_wrap(TARN_FLOAT32, dims, 4, numbers, &in[0].value));
    tarn_status_free(tarn_tensor_wrap(TARN_FLOAT32, dims + 1, 1, numbers + 1, &in[1].value));
    tarn_status_free(tarn_session_run(session, &options, in, index % 5 ? 1 : 2, &out, 1));
    meet_once(&meeting); /* if it failed early, the others still wait */
    tarn_value_free(in[0].value);
    tarn_value_free(in[1].value);
    return out.value;
}

typedef struct worker {
    tarn_session *session;
    tarn_value *const *expected;
    pthread_barrier_t *meeting;
    int first;
    int wrong;
} worker;

static void *work(void *argument) {
    worker *w = argument;
    for (int i = 0; i < 2 * SHAPES; i++) {
        int index = (w->first + i) % SHAPES;
        tarn_value *y = run_shape(w->session, index, w->meeting);
        size_t count = tarn_tensor_count(w->expected[index]);
        w->wrong += tarn_tensor_count(y) != count ||
                    memcmp(tarn_tensor_data(y), tarn_tensor_data(w->expected[index]),
                           count * sizeof(float)) != 0;
        tarn_value_free(y);
    }
    return NULL;
}

static void compare_with_running_alone(int threads) {
    for (int i = 0; i < MOST_NUMBERS; i++)
        numbers[i] = (float)(i * 37 % 101 - 50) / 256;
    tarn_session *alone = open_network(threads), *shared = open_network(threads);
    tarn_value *expected[SHAPES];
    for (int i = 0; i < SHAPES; i++) {
        expected[i] = run_shape(alone, i, NULL);
        cr_assert_gt(tarn_tensor_count(expected[i]), CHANNELS * CHANNELS);
    }
    pthread_barrier_t meeting;
    pthread_barrier_init(&meeting, NULL, WORKERS);
    worker workers[WORKERS];
    pthread_t ids[WORKERS];
    for (int i = 0; i < WORKERS; i++) {
        workers[i] = (worker){shared, expected, &meeting, i};
        cr_assert_eq(pthread_create(&ids[i], NULL, work, &workers[i]), 0);
    }
    for (int i = 0; i < WORKERS; i++) {
        pthread_join(ids[i], NULL);
        cr_assert_eq(workers[i].wrong, 0);
    }
    pthread_barrier_destroy(&meeting);
    for (int i = 0; i < SHAPES; i++)
        tarn_value_free(expected[i]);
    tarn_session_free(alone);
    tarn_session_free(shared);
}

TestSuite(threads, .timeout = 500);

Test(threads, get_what_they_get_alone) {
    compare_with_running_alone(1);
}

Test(threads, get_what_they_get_alone_when_each_run_has_a_team) {
    compare_with_running_alone(2);
}

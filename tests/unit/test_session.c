/* The public API's contracts, on the bundled model. */
#include "tests/unit/allocations.h"
#include "tests/unit/whole_file.h"

#include <criterion/criterion.h>
#include <pthread.h>
#include <string.h>
#include <sys/resource.h>

#define DIGITS SOURCE_DIR "/models/digits.onnx"

enum { PIXELS = 64, CLASSES = 10, LARGEST_BATCH = 12 };

TestSuite(session, .timeout = 120);

static void succeeds(tarn_status *status) {
    cr_assert_null(status, "%s", tarn_status_message(status));
}

static void fails(tarn_status *status, tarn_code code, const char *words) {
    const char *message = tarn_status_message(status);
    cr_assert(tarn_status_code(status) == code && strstr(message, words), "%s", message);
    tarn_status_free(status);
}

typedef struct batch {
    float pixels[1 + LARGEST_BATCH * PIXELS]; /* from element 1, off any vector's alignment */
    float scores[1 + LARGEST_BATCH * CLASSES + 1];
    tarn_binding in, out;
} batch;

static void batch_open(batch *b, const tarn_session *session, int64_t size) {
    const tarn_model_info *info = tarn_session_info(session);
    *b = (batch){.in = {info->inputs[0]->name}, .out = {info->outputs[0]->name}};
    for (size_t i = 0; i < COUNT_OF(b->pixels); i++)
        b->pixels[i] = (float)(i * 37 % 17) / 16;
    succeeds(
        tarn_tensor_wrap(TARN_FLOAT32, (int64_t[]){size, 1, 8, 8}, 4, b->pixels + 1, &b->in.value));
    succeeds(tarn_tensor_wrap(TARN_FLOAT32, (int64_t[]){size, CLASSES}, 2, b->scores + 1,
                              &b->out.value));
}

static tarn_status *batch_run(batch *b, tarn_session *session, const tarn_run_options *options) {
    return tarn_session_run(session, options, &b->in, 1, &b->out, 1);
}

static void batch_close(batch *b) {
    tarn_value_free(b->in.value);
    tarn_value_free(b->out.value);
}

static tarn_session *open_digits(void) {
    tarn_session_options options = TARN_SESSION_OPTIONS_INIT;
    options.threads = 1;
    tarn_session *session;
    succeeds(tarn_session_open(DIGITS, &options, &session));
    return session;
}

static bool same_bytes(const void *a, const void *b, size_t size) {
    return memcmp(a, b, size) == 0;
}

Test(session, a_warm_run_allocates_nothing_and_fills_only_its_output) {
    tarn_session *session = open_digits();
    batch b;
    batch_open(&b, session, 3);
    tarn_binding fresh = {b.out.name, NULL};
    succeeds(tarn_session_run(session, NULL, &b.in, 1, &fresh, 1));
    allocations_watch(0);
    succeeds(batch_run(&b, session, NULL));
    cr_assert_eq(allocations_count(), 0);
    tarn_session_free(session);
    cr_assert(same_bytes(tarn_tensor_data(fresh.value), b.scores + 1, 3 * CLASSES * sizeof(float)));
    cr_assert(b.scores[0] == 0 && b.scores[1] != 0 && b.scores[1 + 3 * CLASSES] == 0);
    tarn_value_free(fresh.value);
    batch_close(&b);
}

Test(session, a_borrowed_model_is_not_copied) {
    region memory = {0};
    file file;
    succeeds(read_whole_file(&memory, DIGITS, &file));
    tarn_session_options options = TARN_SESSION_OPTIONS_INIT;
    options.kernels = TARN_KERNELS_REFERENCE;
    int64_t bytes[3];
    for (tarn_storage storage = 0; storage <= TARN_STORAGE_BORROW; storage++) {
        tarn_session *session;
        options.storage = storage;
        allocations_watch(0);
        succeeds(storage == TARN_STORAGE_BORROW
                     ? tarn_session_open_memory(file.bytes, file.size, &options, &session)
                     : tarn_session_open(DIGITS, &options, &session));
        bytes[storage] = allocations_bytes();
        tarn_session_free(session);
    }
    cr_assert_eq(bytes[TARN_STORAGE_DEFAULT], bytes[TARN_STORAGE_COPY]);
    cr_assert_lt(bytes[TARN_STORAGE_BORROW], bytes[TARN_STORAGE_COPY] - (int64_t)file.size / 2);
    region_free(&memory);
}

typedef struct worker {
    tarn_session *session;
    const batch *expected; /* by batch size */
    int first;
    int wrong;
} worker;

static void *work(void *argument) {
    worker *w = argument;
    for (int i = 0; i < 60; i++) {
        int size = (w->first + 5 * i) % LARGEST_BATCH + 1;
        batch b;
        batch_open(&b, w->session, size);
        succeeds(batch_run(&b, w->session, NULL));
        w->wrong += !same_bytes(b.scores, w->expected[size].scores, sizeof b.scores);
        batch_close(&b);
    }
    return NULL;
}

/* There are more batch sizes than cached plans, so plans are evicted all the while. */
Test(session, threads_at_different_shapes_get_what_they_get_alone) {
    static batch expected[LARGEST_BATCH + 1];
    tarn_session *alone = open_digits(), *shared = open_digits();
    for (int size = 1; size <= LARGEST_BATCH; size++) {
        batch_open(&expected[size], alone, size);
        succeeds(batch_run(&expected[size], alone, NULL));
        batch_close(&expected[size]);
    }
    worker workers[4];
    pthread_t threads[4];
    for (int i = 0; i < 4; i++) {
        workers[i] = (worker){shared, expected, i};
        cr_assert_eq(pthread_create(&threads[i], NULL, work, &workers[i]), 0);
    }
    for (int i = 0; i < 4; i++) {
        pthread_join(threads[i], NULL);
        cr_assert_eq(workers[i].wrong, 0);
    }
    tarn_session_free(alone);
    tarn_session_free(shared);
}

static bool stop_at_third_poll(void *polls) {
    return ++*(int *)polls == 3;
}

Test(session, works_after_a_cancelled_or_wrong_run) {
    tarn_session *session = open_digits();
    batch two, three;
    batch_open(&two, session, 2);
    batch_open(&three, session, 3);
    int polls = 0;
    tarn_run_options options = {sizeof options, .should_stop = stop_at_third_poll, .user = &polls};
    fails(batch_run(&two, session, &options), TARN_CANCELLED, "cancelled");
    fails(tarn_session_run(session, NULL, &three.in, 1, &two.out, 1), TARN_INVALID_ARGUMENT,
          "is float32 [3,10], but the tensor given for it is float32 [2,10]");
    cr_assert(two.scores[1] == 0);
    fails(tarn_session_run(session, NULL, (tarn_binding[]){two.in, two.in}, 2, &two.out, 1),
          TARN_INVALID_ARGUMENT, "given twice");
    succeeds(batch_run(&two, session, NULL));
    cr_assert(two.scores[1] != 0);
    batch_close(&two);
    batch_close(&three);
    tarn_session_free(session);
}

Test(session, options_from_other_versions) {
    struct {
        tarn_session_options known;
        int64_t later;
    } newer = {{.struct_size = sizeof newer, .threads = 3}};
    tarn_session *session;
    succeeds(tarn_session_open(DIGITS, &newer.known, &session));
    cr_assert_eq(tarn_session_threads(session), 3);
    tarn_session_free(session);
    newer.later = 1;
    fails(tarn_session_open(DIGITS, &newer.known, &session), TARN_UNSUPPORTED, "this version");
    newer.known.struct_size = 0;
    fails(tarn_session_open(DIGITS, &newer.known, &session), TARN_INVALID_ARGUMENT, "struct_size");

    tarn_session_options older = {offsetof(tarn_session_options, threads), .threads = -5};
    succeeds(tarn_session_open(DIGITS, &older, &session));
    tarn_session_free(session);
}

Test(session, every_truncation_and_many_corruptions_end_cleanly) {
    region memory = {0};
    file file;
    succeeds(read_whole_file(&memory, DIGITS, &file));
    tarn_session *session;
    for (size_t size = 0; size < file.size; size += size < 2000 ? 1 : 97) {
        tarn_status *status = tarn_session_open_memory(file.bytes, size, NULL, &session);
        cr_assert_eq(tarn_status_code(status), TARN_INVALID_MODEL, "size %zu", size);
        tarn_status_free(status);
    }
    /* The nodes come first in the file. */
    uint8_t *bytes = (uint8_t *)file.bytes;
    size_t refused = 0;
    for (size_t at = 0; at < 1500; at++) {
        uint8_t flip = (uint8_t)(1u << at % 8);
        bytes[at] ^= flip;
        tarn_status *status = tarn_session_open_memory(bytes, file.size, NULL, &session);
        cr_assert((status == NULL) == (session != NULL));
        refused += status != NULL;
        tarn_status_free(status);
        tarn_session_free(session);
        bytes[at] ^= flip;
    }
    cr_assert_gt(refused, 100);
    region_free(&memory);
}

Test(session, a_memory_limit_refuses_large_runs_and_keeps_small_ones) {
    tarn_session_options options = {sizeof options, .threads = 1, .memory_limit = 20000};
    tarn_session *session;
    fails(tarn_session_open(DIGITS, &options, &session), TARN_OUT_OF_MEMORY,
          "limit of 20000 bytes");
    options.memory_limit = 8 << 20;
    succeeds(tarn_session_open(DIGITS, &options, &session));
    batch small;
    batch_open(&small, session, LARGEST_BATCH);
    tarn_binding large = {small.in.name, NULL}, out = {small.out.name, NULL};
    succeeds(tarn_tensor_create(TARN_FLOAT32, (int64_t[]){5000, 1, 8, 8}, 4, NULL, &large.value));
    fails(tarn_session_run(session, NULL, &large, 1, &out, 1), TARN_OUT_OF_MEMORY, "memory limit");
    succeeds(tarn_session_run(session, NULL, &small.in, 1, &out, 1));
    tarn_session_free(session);
    cr_assert_eq(tarn_tensor_count(out.value), LARGEST_BATCH * CLASSES);
    tarn_value_free(out.value);
    tarn_value_free(large.value);
    batch_close(&small);
}

#ifndef TARN_SANITIZED /* ASan holds on to freed memory */
static long peak_kib(void) {
    struct rusage usage;
    cr_assert_eq(getrusage(RUSAGE_SELF, &usage), 0);
    return usage.ru_maxrss;
}

Test(session, memory_levels_off_over_a_thousand_shapes) {
    enum { RUNS = 1000 };
    static float pixels[RUNS * PIXELS];
    tarn_session *session = open_digits();
    const tarn_model_info *info = tarn_session_info(session);
    long halfway = 0;
    for (int i = 0; i < RUNS; i++) {
        int64_t dims[] = {RUNS - i * 7 % RUNS, 1, 8, 8};
        tarn_binding in = {info->inputs[0]->name, NULL}, out = {info->outputs[0]->name, NULL};
        succeeds(tarn_tensor_wrap(TARN_FLOAT32, dims, 4, pixels, &in.value));
        succeeds(tarn_session_run(session, NULL, &in, 1, &out, 1));
        tarn_value_free(in.value);
        tarn_value_free(out.value);
        if (i == RUNS / 2)
            halfway = peak_kib();
    }
    cr_assert_lt(peak_kib(), halfway + halfway / 20, "from %ld to %ld KiB", halfway, peak_kib());
    tarn_session_free(session);
}
#endif

static tarn_status *run_with_inner_tensor(const char *name, tarn_value **inner) {
    tarn_session_options options = TARN_SESSION_OPTIONS_INIT;
    options.threads = 1;
    options.extra_outputs = &name;
    options.extra_output_count = 1;
    tarn_session *session;
    TRY(tarn_session_open(DIGITS, &options, &session));
    float pixels[PIXELS] = {1};
    tarn_binding in = {"image"}, out = {name};
    tarn_status *status =
        tarn_tensor_wrap(TARN_FLOAT32, (int64_t[]){1, 1, 8, 8}, 4, pixels, &in.value);
    if (!status)
        status = tarn_session_run(session, NULL, &in, 1, &out, 1);
    *inner = out.value;
    tarn_value_free(in.value);
    tarn_session_free(session);
    return status;
}

Test(session, an_inner_tensor_becomes_an_output) {
    tarn_value *inner;
    fails(run_with_inner_tensor("3/conv_output", &inner), TARN_INVALID_ARGUMENT,
          "\"/3/Conv_output_0\"");
    fails(run_with_inner_tensor(NULL, &inner), TARN_INVALID_ARGUMENT, "NULL");
    succeeds(run_with_inner_tensor("/3/Conv_output_0", &inner));
    cr_assert(same_bytes(tarn_tensor_dims(inner), (int64_t[]){1, 32, 8, 8}, 4 * sizeof(int64_t)));
    tarn_value_free(inner);
}

static void list_operator(void *user, const tarn_node_info *n) {
    cr_assert(n->input_count > 0 && n->output_count == 1 &&
              tarn_tensor_count(n->outputs->value) > 0);
    char *list = user;
    list[strlen(list)] = n->op[0];
}

Test(session, nodes_are_watched_only_where_they_run_alone) {
    char initials[64] = {0};
    tarn_run_options watch = {sizeof watch, .user = initials, .on_node = list_operator};
    tarn_session_options options = TARN_SESSION_OPTIONS_INIT;
    options.node_by_node = true;
    tarn_session *fused = open_digits(), *alone;
    succeeds(tarn_session_open(DIGITS, &options, &alone));
    batch b;
    batch_open(&b, fused, 2);
    fails(batch_run(&b, fused, &watch), TARN_INVALID_ARGUMENT, "node_by_node");
    succeeds(batch_run(&b, alone, &watch));
    cr_assert_str_eq(initials, "CRCRMCRAFGS");
    batch_close(&b);
    tarn_session_free(fused);
    tarn_session_free(alone);
}

Test(session, an_estimate_grows_with_the_batch) {
    tarn_session_options options = TARN_SESSION_OPTIONS_INIT;
    options.describe_only = true;
    tarn_session *session;
    succeeds(tarn_session_open(DIGITS, &options, &session));
    tarn_estimate of[] = {TARN_ESTIMATE_INIT, TARN_ESTIMATE_INIT};
    fails(tarn_session_estimate(session, NULL, 0, of), TARN_INVALID_ARGUMENT, "\"image\"");
    for (int i = 0; i < 2; i++) {
        batch b;
        batch_open(&b, session, i + 1);
        succeeds(tarn_session_estimate(session, &b.in, 1, &of[i]));
        batch_close(&b);
    }
    cr_assert(of[0].flops > 0 && of[1].flops == 2 * of[0].flops && !of[1].uncounted_nodes);
    cr_assert(of[0].activation_bytes > 0 && of[1].activation_bytes == 2 * of[0].activation_bytes);
    tarn_session_free(session);
}

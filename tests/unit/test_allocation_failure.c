/* Fails each allocation in turn while ONNX's test cases load, plan and run. Sanitizer builds also
 * see whatever that leaks. */
#include "tests/unit/allocations.h"
#include "tests/unit/whole_file.h"

#include <criterion/criterion.h>
#include <glob.h>
#include <inttypes.h>
#include <string.h>

enum { MOST_PORTS = 16, MOST_FAILURES = 300 };

typedef struct test_case {
    const char *model;
    tarn_binding inputs[MOST_PORTS];
    size_t input_count;
} test_case;

static const tarn_session_options one_thread = {.struct_size = sizeof one_thread, .threads = 1};

static tarn_code code_of(tarn_status *status) {
    tarn_code code = tarn_status_code(status);
    tarn_status_free(status);
    return code;
}

static tarn_code run(tarn_session *session, const test_case *t) {
    tarn_binding output = {tarn_session_info(session)->outputs[0]->name, NULL};
    tarn_code code =
        code_of(tarn_session_run(session, NULL, t->inputs, t->input_count, &output, 1));
    cr_assert((code == TARN_OK) == (output.value != NULL), "%s", t->model);
    tarn_value_free(output.value);
    return code;
}

/* Returns false for a case that does not run even with memory. */
static bool read_inputs(test_case *t, tarn_session *session, region *memory) {
    const tarn_model_info *info = tarn_session_info(session);
    for (size_t i = 0; i < info->input_count && !info->inputs[i]->has_default; i++) {
        int folder = (int)(strrchr(t->model, '/') - t->model);
        char *path =
            region_printf(memory, "%.*s/test_data_set_0/input_%zu.pb", folder, t->model, i);
        file file;
        if (i == MOST_PORTS || code_of(read_whole_file(memory, path, &file)) ||
            code_of(tarn_value_decode(info->inputs[i]->kind, file.bytes, file.size,
                                      &t->inputs[i].value)))
            return false;
        t->inputs[t->input_count++].name = info->inputs[i]->name;
    }
    return run(session, t) == TARN_OK;
}

/* Returns how many allocations were asked for. */
static int64_t attempt(const test_case *t, int64_t failing) {
    tarn_session *session = NULL;
    allocations_watch(failing);
    tarn_code code = code_of(tarn_session_open(t->model, &one_thread, &session));
    if (code == TARN_OK)
        code = run(session, t);
    int64_t count = allocations_count();
    allocations_watch(0);
    cr_assert(code == (failing && count >= failing ? TARN_OUT_OF_MEMORY : TARN_OK),
              "%s: code %d when allocation %" PRId64 " fails", t->model, code, failing);
    if (session)
        cr_assert(run(session, t) == TARN_OK, "%s is broken after allocation %" PRId64 " failed",
                  t->model, failing);
    tarn_session_free(session);
    return count;
}

static bool sweep(const char *model) {
    test_case t = {model};
    region memory = {0};
    tarn_session *session = NULL;
    bool runs = code_of(tarn_session_open(model, &one_thread, &session)) == TARN_OK &&
                read_inputs(&t, session, &memory);
    int64_t count = runs ? attempt(&t, 0) : 0;
    for (int64_t failing = count; failing > 0; failing -= 1 + count / MOST_FAILURES)
        attempt(&t, failing);
    for (size_t i = 0; i < t.input_count; i++)
        tarn_value_free(t.inputs[i].value);
    tarn_session_free(session);
    region_free(&memory);
    return runs;
}

Test(allocation_failure, is_a_clean_error_and_leaves_the_session_working, .timeout = 500) {
    glob_t found;
    cr_assert(glob(ONNX_TEST_DATA "/*/*/model.onnx", 0, NULL, &found) == 0);
    size_t swept = 0, stride = SEPARATE_ALLOCATIONS ? 23 : 3;
    for (size_t i = 0; i < found.gl_pathc; i += stride)
        swept += sweep(found.gl_pathv[i]);
    cr_assert(swept > found.gl_pathc / stride / 2);
    globfree(&found);
}

/* Runs each registered test in a child process; with an argument, those whose names hold it. */
#include <criterion/criterion.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { EXIT_SKIPPED = 77 };

static emulated_test *tests;

void register_test(emulated_test *test) {
    test->next = tests;
    tests = test;
}

void skip_test(void) {
    exit(EXIT_SKIPPED);
}

void fail_test(const char *file, int line, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "%s:%d: assertion failed.", file, line);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    exit(EXIT_FAILURE);
}

static int exit_status_of(const emulated_test *test) {
    fflush(NULL);
    pid_t child = fork();
    if (child == 0) {
        test->body();
        exit(EXIT_SUCCESS);
    }
    int status;
    if (child < 0 || waitpid(child, &status, 0) != child || !WIFEXITED(status))
        return EXIT_FAILURE;
    return WEXITSTATUS(status);
}

int main(int argc, char **argv) {
    int passed = 0, failed = 0, skipped = 0;
    for (const emulated_test *test = tests; test; test = test->next) {
        if (argc > 1 && !strstr(test->name, argv[1]))
            continue;
        int status = exit_status_of(test);
        if (status == EXIT_SUCCESS) {
            passed++;
        } else if (status == EXIT_SKIPPED) {
            skipped++;
            printf("skipped %s\n", test->name);
        } else {
            failed++;
            printf("FAILED %s\n", test->name);
        }
    }
    printf("%d passed, %d failed, %d skipped\n", passed, failed, skipped);
    return failed || !passed ? EXIT_FAILURE : EXIT_SUCCESS;
}

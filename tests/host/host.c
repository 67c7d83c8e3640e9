/* Usage: host HABIT AMOUNT KERNELS THREADS CASE_FOLDER...
 *
 * A program that embeds Tarn, and has one of the habits below. KERNELS is a tarn_kernels. */
#include "workload.h"

#include <dirent.h>
#include <fenv.h>
#include <locale.h>
#include <omp.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

/* A process that hangs is ended after this long. */
enum { PATIENCE_SECONDS = 60 };

static size_t amount;

static int count_threads(void) {
    DIR *tasks = opendir("/proc/self/task");
    require(tasks, "cannot list the threads");
    int count = 0;
    for (const struct dirent *task; tasks && (task = readdir(tasks));)
        count += task->d_name[0] != '.';
    if (tasks)
        closedir(tasks);
    return count;
}

/* Prints the threads that a session says it uses, and those that the process has. */
static void plain(workload *w) {
    workload_open(w);
    workload_run(w);
    workload_run(w);
    printf("%d %d\n", tarn_session_threads(w->sessions[0]), count_threads());
    workload_close(w);
}

/* `amount` is the number of levels that may be active. */
static void parallel_region(workload *w) {
    omp_set_max_active_levels((int)amount);
    workload_open(w);
    workload_run(w);
#pragma omp parallel num_threads(2)
    {
        workload shared_sessions = *w;
        workload_run(&shared_sessions);
        workload_do(w);
    }
    workload_run(w);
    workload_close(w);
}

typedef struct settings {
    int threads, dynamic, active_levels;
} settings;

static void choose(settings *chosen, settings s) {
    *chosen = s;
    omp_set_num_threads(s.threads);
    omp_set_dynamic(s.dynamic);
    omp_set_max_active_levels(s.active_levels);
}

static bool expect_settings(void *chosen) {
    const settings *s = chosen;
    require(omp_get_max_threads() == s->threads && omp_get_dynamic() == s->dynamic &&
                omp_get_max_active_levels() == s->active_levels,
            "the host's OpenMP settings have changed");
    return false;
}

static void meddle_after_step(void *chosen, const tarn_step_info *step) {
    (void)step;
    expect_settings(chosen);
    choose(chosen, (settings){((settings *)chosen)->threads % 3 + 1, 1, 0});
}

static void changing_settings(workload *w) {
    static const settings later[] = {{1, 0, 1}, {5, 1, 0}, {3, 1, 4}};
    static settings chosen;
    choose(&chosen, (settings){7, 0, 2});
    workload_open(w);
    expect_settings(&chosen);
    w->run_options.user = &chosen;
    w->run_options.should_stop = expect_settings;
    for (size_t i = 0; i < sizeof later / sizeof *later; i++) {
        choose(&chosen, later[i]);
        workload_run(w);
        expect_settings(&chosen);
    }
    w->run_options.on_step = meddle_after_step;
    workload_run(w);
    workload_close(w);
    expect_settings(&chosen);
}

static void fork_worker(workload *w) {
    pid_t child = fork();
    if (child == 0) {
        alarm(PATIENCE_SECONDS / 2);
        workload_run(w);
        workload_do(w);
        _exit(EXIT_SUCCESS);
    }
    require(child > 0, "cannot fork");
}

static void wait_for_workers(void) {
    for (int status; wait(&status) > 0;)
        require(status == 0, "a child failed or hung");
}

static void fork_after_run(workload *w) {
    workload_open(w);
    workload_run(w);
    fork_worker(w);
    workload_run(w);
    wait_for_workers();
    workload_close(w);
}

static atomic_bool enough;

static void *keep_busy(void *own_copy) {
    while (!enough) {
        workload_run(own_copy);
        workload_do(own_copy);
    }
    return NULL;
}

/* `amount` is the number of forks. They begin during the first run, when code is generated. */
static void fork_while_busy(workload *w) {
    workload_open(w);
    workload copy = *w;
    pthread_t thread;
    require(pthread_create(&thread, NULL, keep_busy, &copy) == 0, "cannot start a thread");
    for (size_t i = 0; i < amount; i++) {
        usleep(2000);
        fork_worker(w);
    }
    workload_run(w);
    enough = true;
    wait_for_workers();
    pthread_join(thread, NULL);
    workload_close(w);
}

/* `amount` is the address space, in MiB. */
static void little_memory(workload *w) {
    require(setrlimit(RLIMIT_AS, &(struct rlimit){amount << 20, amount << 20}) == 0, "setrlimit");
    plain(w);
}

static void *do_workload(void *w) {
    workload_do(w);
    return NULL;
}

static void *run_workload(void *w) {
    workload_run(w);
    return NULL;
}

/* Works on a stack of `amount` KiB, and prints how many were used. */
static void on_small_stack(void *(*work)(void *), workload *w) {
    size_t size = amount << 10, guard = 1 << 20, untouched = 0;
    char *area = mmap(NULL, guard + size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(area != MAP_FAILED, "mmap");
    char *stack = area + guard;
    pthread_attr_t attributes;
    pthread_t thread = {0};
    require(mprotect(stack, size, PROT_READ | PROT_WRITE) == 0 &&
                pthread_attr_init(&attributes) == 0 &&
                pthread_attr_setstack(&attributes, stack, size) == 0 &&
                pthread_create(&thread, &attributes, work, w) == 0,
            "cannot start a thread");
    pthread_join(thread, NULL);
    pthread_attr_destroy(&attributes);
    while (!stack[untouched])
        untouched++;
    printf("%zu\n", (size - untouched) >> 10);
}

static void small_stack(workload *w) {
    on_small_stack(do_workload, w);
}

/* The sessions were planned where there was plenty. */
static void small_stack_to_run(workload *w) {
    workload_open(w);
    on_small_stack(run_workload, w);
    workload_run(w);
    workload_close(w);
}

static void decimal_comma(workload *w) {
    require(setlocale(LC_ALL, ""), "the locale is missing");
    workload_do(w);
    require(*localeconv()->decimal_point == ',', "the locale has no decimal comma");
}

static void directed_rounding(workload *w) {
    static const int modes[] = {FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO};
    for (size_t i = 0; i < sizeof modes / sizeof *modes; i++) {
        fesetround(modes[i]);
        workload_do(w);
        require(fegetround() == modes[i], "the host's rounding has changed");
    }
}

#define HABIT(name)                                                                                \
    { #name, name }

static const struct {
    const char *name;
    void (*act)(workload *w);
} habits[] = {
    HABIT(plain),
    HABIT(parallel_region),
    HABIT(changing_settings),
    HABIT(fork_after_run),
    HABIT(fork_while_busy),
    HABIT(little_memory),
    HABIT(small_stack),
    HABIT(small_stack_to_run),
    HABIT(decimal_comma),
    HABIT(directed_rounding),
};

int main(int argc, char **argv) {
    enum { FIRST_FOLDER = 5 };
    require(argc > FIRST_FOLDER && argc <= FIRST_FOLDER + MAX_MODELS, "wrong usage");
    alarm(PATIENCE_SECONDS);
    amount = strtoul(argv[2], NULL, 10);
    workload w = {argv + FIRST_FOLDER, argc - FIRST_FOLDER, TARN_SESSION_OPTIONS_INIT,
                  TARN_RUN_OPTIONS_INIT};
    w.options.kernels = (tarn_kernels)strtol(argv[3], NULL, 10);
    w.options.threads = (int32_t)strtol(argv[4], NULL, 10);
    for (size_t i = 0; i < sizeof habits / sizeof *habits; i++) {
        if (strcmp(argv[1], habits[i].name) == 0) {
            habits[i].act(&w);
            return EXIT_SUCCESS;
        }
    }
    require(false, "there is no such habit");
}

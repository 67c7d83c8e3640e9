#include "base/thread_probe.h"

#include <ctype.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static size_t stack_bytes;

/* A number, and then B, K (the default), M or G. 0 for anything else, which OpenMP ignores. */
static size_t size_in_environment(const char *name) {
    static const char units[] = "BKMG";
    const char *text = getenv(name);
    if (!text)
        return 0;
    char *rest;
    size_t number = strtoul(text, &rest, 10);
    rest += strspn(rest, " \t");
    const char *unit = strchr(units, *rest ? toupper((unsigned char)*rest) : 'K');
    return unit ? number << 10 * (unit - units) : 0;
}

/* When libgomp reads it too. */
__attribute__((constructor)) static void read_stack_size(void) {
    stack_bytes = size_in_environment("OMP_STACKSIZE");
    if (!stack_bytes)
        stack_bytes = size_in_environment("GOMP_STACKSIZE");
    pthread_attr_t defaults;
    if (!stack_bytes && pthread_attr_init(&defaults) == 0) {
        pthread_attr_getstacksize(&defaults, &stack_bytes);
        pthread_attr_destroy(&defaults);
    }
}

size_t worker_stack_bytes(void) {
    return stack_bytes;
}

typedef struct probe {
    pthread_t thread;
    pthread_mutex_t *hold;
    long id;
} probe;

static void *wait_for_others(void *argument) {
    probe *p = argument;
    p->id = syscall(SYS_gettid);
    pthread_mutex_lock(p->hold);
    pthread_mutex_unlock(p->hold);
    return NULL;
}

/* A joined thread counts against the system's limits a moment longer, until its id is free. */
static void see_off(probe *p) {
    enum { PATIENCE = 100000 };
    pthread_join(p->thread, NULL);
    for (int i = 0; i < PATIENCE && syscall(SYS_tgkill, getpid(), p->id, 0) == 0; i++)
        sched_yield();
}

static int try_threads(probe *probes, int count, const pthread_attr_t *attributes) {
    pthread_mutex_t hold = PTHREAD_MUTEX_INITIALIZER;
    int made = 0;
    pthread_mutex_lock(&hold);
    for (; made < count; made++) {
        probes[made].hold = &hold;
        if (pthread_create(&probes[made].thread, attributes, wait_for_others, &probes[made]) != 0)
            break;
    }
    pthread_mutex_unlock(&hold);
    for (int i = 0; i < made; i++)
        see_off(&probes[i]);
    return made;
}

int probe_threads(int count) {
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) != 0)
        return 0;
    pthread_attr_setstacksize(&attributes, stack_bytes);
    probe *probes = calloc((size_t)count, sizeof *probes);
    int made = probes ? try_threads(probes, count, &attributes) : 0;
    free(probes);
    pthread_attr_destroy(&attributes);
    return made;
}

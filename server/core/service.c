#include "server/core/service.h"

static void log_warning(void *config, const char *message) {
    server_log(config, "warning: %s", message);
}

/* The library knows about affinity and cgroups, but tells only through a session. */
static bool count_cpus(int *cpus, problem *why) {
    /* A model whose float input "x" is its output. */
    static const char model[] = "\x08\x08\x42\x02\x10\x0d\x3a\x16"
                                "\x5a\x09\x0a\x01x\x12\x04\x0a\x02\x08\x01"
                                "\x62\x09\x0a\x01x\x12\x04\x0a\x02\x08\x01";
    tarn_session *session;
    if (!succeeded(tarn_session_open_memory(model, sizeof model - 1, NULL, &session), why))
        return false;
    *cpus = tarn_session_threads(session);
    tarn_session_free(session);
    return true;
}

static void share_cpus(server_config *config, int cpus) {
    int32_t *threads = &config->session.threads;
    config->models_share_cpus = !config->workers && !*threads;
    if (!config->workers)
        config->workers = *threads && *threads < cpus ? cpus / *threads : 1;
    if (!*threads)
        *threads = config->workers < cpus ? cpus / config->workers : 1;
    if ((int64_t)config->workers * *threads > cpus)
        server_log(config, "warning: workers (%d) times threads (%d) is more than the CPUs (%d)",
                   config->workers, (int)*threads, cpus);
}

bool service_start(service *s, const server_config *config, problem *why) {
    s->config = *config;
    s->config.session.on_warning = log_warning;
    s->config.session.user = &s->config;
    s->failures.config = &s->config;
    s->budget.limit = config->max_in_flight_bytes;
    int cpus;
    if (!count_cpus(&cpus, why))
        return false;
    share_cpus(&s->config, cpus);
    return repository_open(&s->repository, &s->config, why) &&
           queue_start(&s->queue, &s->config, why) && crew_start(&s->clerks, cpus, why) &&
           crew_start(&s->loader, 1, why) && crew_start(&s->failures.writer, 1, why);
}

void service_stop(service *s) {
    queue_stop(&s->queue);
    crew_stop(&s->clerks);
    crew_stop(&s->loader);
    crew_stop(&s->failures.writer);
    repository_close(&s->repository);
}

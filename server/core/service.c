#include "server/core/service.h"

static void log_warning(void *config, const char *message) {
    server_log(config, "warning: %s", message);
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
    int cpus = tarn_available_cpus();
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

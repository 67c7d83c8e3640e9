#include "server/core/log.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "server/support/clock.h"

enum { MOST_A_SECOND = 100, MOST_WAITING = 256 };

void server_log(const server_config *config, const char *pattern, ...) {
    char line[2 * DIAGNOSIS_BYTES];
    va_list arguments;
    va_start(arguments, pattern);
    vsnprintf(line, sizeof line, pattern, arguments);
    va_end(arguments);
    config->log(line);
}

typedef struct entry {
    task task;
    failure_log *log;
    char line[1024];
} entry;

static void write_entry(task *t) {
    entry *e = (entry *)t;
    uint64_t left_out = atomic_exchange(&e->log->left_out, 0);
    if (left_out)
        server_log(e->log->config, "%" PRIu64 " more requests failed", left_out);
    e->log->config->log(e->line);
    e->log->waiting--;
    free(e);
}

void log_failure(failure_log *log, const char *transport, const char *model, const problem *why) {
    int64_t second = now_us() / 1000000;
    if (atomic_exchange(&log->second, second) != second)
        log->in_this_second = 0;
    entry *e = ++log->in_this_second <= MOST_A_SECOND && log->waiting < MOST_WAITING
                   ? malloc(sizeof *e)
                   : NULL;
    if (!e) {
        log->left_out++;
        return;
    }
    e->log = log;
    snprintf(e->line, sizeof e->line, "%s request%s%s%s failed with %u: %s", transport,
             *model ? " for \"" : "", model, *model ? "\"" : "", why->status, why->message);
    log->waiting++;
    crew_add(&log->writer, &e->task, write_entry, false);
}

/* The server's log. */
#ifndef TARN_SERVER_CORE_LOG_H
#define TARN_SERVER_CORE_LOG_H

#include "server/core/settings.h"
#include "server/support/crew.h"

enum { DIAGNOSIS_BYTES = 2048 };

__attribute__((format(printf, 2, 3))) void server_log(const server_config *config,
                                                      const char *pattern, ...);

/* Clients decide how many requests fail, so those lines have a thread of their own and a bounded
 * rate. A log that nobody reads then holds nothing up. */
typedef struct failure_log {
    const server_config *config;
    crew writer;
    _Atomic int64_t second;
    _Atomic int in_this_second, waiting;
    _Atomic uint64_t left_out;
} failure_log;

void log_failure(failure_log *log, const char *transport, const char *model, const problem *why);

#endif

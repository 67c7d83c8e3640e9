/* Errors that gain context on their way up. NULL is success. */
#ifndef TARN_BASE_STATUS_H
#define TARN_BASE_STATUS_H

#include <tarn/tarn.h>

#define PRINTF_LIKE(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))
#define NEW_STATUS TARN_MUST_USE __attribute__((returns_nonnull))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

NEW_STATUS tarn_status *fail(tarn_code code, const char *format, ...) PRINTF_LIKE(2);

/* These two allocate nothing. `declined` is a kernel's "not for me", where no reason is needed. */
NEW_STATUS tarn_status *out_of_memory(void);
NEW_STATUS tarn_status *declined(void);

/* Consumes `status` and returns it with "context: " in front. Passes NULL through. */
TARN_MUST_USE tarn_status *status_prefix(tarn_status *status, const char *format, ...)
    PRINTF_LIKE(2);

/* The first of two that is an error, or NULL. Consumes both. */
static inline TARN_MUST_USE tarn_status *status_first(tarn_status *first, tarn_status *second) {
    if (first)
        tarn_status_free(second);
    return first ? first : second;
}

#if defined(__clang_analyzer__) && !defined(DEFINING_STATUS)
/* The analyzer ignores returns_nonnull, and would follow paths on which an error is success. */
#define known_error(status)                                                                        \
    ({                                                                                             \
        tarn_status *error = (status);                                                             \
        if (!error)                                                                                \
            __builtin_unreachable();                                                               \
        error;                                                                                     \
    })
#define fail(...) known_error(fail(__VA_ARGS__))
#define out_of_memory() known_error(out_of_memory())
#define declined() known_error(declined())
#define status_prefix(status, ...)                                                                 \
    ({                                                                                             \
        tarn_status *cause = (status);                                                             \
        cause ? known_error(status_prefix(cause, __VA_ARGS__)) : NULL;                             \
    })
#endif

/* Where warnings go. */
typedef struct warner {
    void (*callback)(void *user, const char *message);
    void *user;
} warner;

void report_warning(const warner *to, const char *format, ...) PRINTF_LIKE(2);

#define TRY(call)                                                                                  \
    do {                                                                                           \
        tarn_status *try_status = (call);                                                          \
        if (try_status)                                                                            \
            return try_status;                                                                     \
    } while (0)

/* Returns TARN_INVALID_MODEL with a message unless `condition` holds. */
#define REQUIRE(condition, ...)                                                                    \
    do {                                                                                           \
        if (!(condition))                                                                          \
            return fail(TARN_INVALID_MODEL, __VA_ARGS__);                                          \
    } while (0)

#endif

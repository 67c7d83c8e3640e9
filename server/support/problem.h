/* Why something failed. */
#ifndef TARN_SERVER_SUPPORT_PROBLEM_H
#define TARN_SERVER_SUPPORT_PROBLEM_H

#include <tarn/tarn.h>

/* Numbered as HTTP's statuses, which is how metrics and the log show them for either transport. */
enum {
    FAULT_NONE = 200,
    FAULT_INVALID = 400,
    FAULT_UNAUTHORIZED = 401,
    FAULT_FORBIDDEN = 403,
    FAULT_NOT_FOUND = 404,
    FAULT_WRONG_METHOD = 405,
    FAULT_TOO_LARGE = 413,
    FAULT_WRONG_ENCODING = 415,
    FAULT_CANCELLED = 499,
    FAULT_INTERNAL = 500,
    FAULT_UNSUPPORTED = 501,
    FAULT_UNAVAILABLE = 503,
    FAULT_TIMED_OUT = 504,
    FAULT_END = 600
};

typedef struct problem {
    unsigned status; /* 0 while nothing has failed */
    char message[512];
} problem;

/* Each of these is false, for `return refuse(...)`. */
#define refuse(why, ...) (problem_set(why, __VA_ARGS__), false)
#define invalid(why, ...) refuse(why, FAULT_INVALID, __VA_ARGS__)
#define no_memory(why) refuse(why, FAULT_UNAVAILABLE, "out of memory")

__attribute__((format(printf, 3, 4))) void problem_set(problem *why, unsigned status,
                                                       const char *pattern, ...);

/* Puts `kind "name": ` before the message. */
void problem_locate(problem *why, const char *kind, const char *name);

/* Whether a library call succeeded. Otherwise it records the error and frees the status. */
bool succeeded(tarn_status *status, problem *why);

#endif

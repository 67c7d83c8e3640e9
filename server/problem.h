/* Why something failed, with the HTTP status that fits. */
#ifndef TARN_SERVER_PROBLEM_H
#define TARN_SERVER_PROBLEM_H

#include <tarn/tarn.h>

enum {
    HTTP_OK = 200,
    HTTP_BAD_REQUEST = 400,
    HTTP_UNAUTHORIZED = 401,
    HTTP_FORBIDDEN = 403,
    HTTP_NOT_FOUND = 404,
    HTTP_WRONG_METHOD = 405,
    HTTP_TOO_LARGE = 413,
    HTTP_WRONG_ENCODING = 415,
    HTTP_INTERNAL_ERROR = 500,
    HTTP_UNSUPPORTED = 501,
    HTTP_UNAVAILABLE = 503,
    HTTP_TIMED_OUT = 504,
    HTTP_STATUS_END = 600
};

typedef struct problem {
    unsigned status; /* 0 while nothing has failed */
    char message[512];
} problem;

/* Each of these is false, for `return refuse(...)`. */
#define refuse(why, ...) (problem_set(why, __VA_ARGS__), false)
#define invalid(why, ...) refuse(why, HTTP_BAD_REQUEST, __VA_ARGS__)
#define no_memory(why) refuse(why, HTTP_UNAVAILABLE, "out of memory")

__attribute__((format(printf, 3, 4))) void problem_set(problem *why, unsigned status,
                                                       const char *pattern, ...);

/* Puts `kind "name": ` before the message. */
void problem_locate(problem *why, const char *kind, const char *name);

/* Whether a library call succeeded. Otherwise it records the error and frees the status. */
bool succeeded(tarn_status *status, problem *why);

#endif

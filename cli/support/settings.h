/* Everything that the command line can say. A new flag is a field here and a row in a table. */
#ifndef TARN_CLI_SUPPORT_SETTINGS_H
#define TARN_CLI_SUPPORT_SETTINGS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct string_list {
    const char **items;
    size_t count;
} string_list;

enum { MAX_DIMS = 64 }; /* NumPy's limit */

typedef struct shape {
    size_t rank;
    int64_t dims[MAX_DIMS];
} shape;

typedef struct named_shape {
    char *name; /* NULL if none was given */
    shape shape;
} named_shape;

typedef struct shape_list {
    named_shape *items;
    size_t count;
} shape_list;

/* One value for all channels, or one each for R, G and B. */
typedef struct channel_values {
    size_t count; /* 0 if not given */
    float values[3];
} channel_values;

typedef enum picture_fit { FIT_STRETCH, FIT_CROP, FIT_LETTERBOX } picture_fit;

typedef struct image_settings {
    int fit; /* a picture_fit */
    bool bgr;
    channel_values mean, std;
    shape size; /* height and width; rank 0 if not given */
} image_settings;

typedef struct optional_real {
    bool given;
    double value;
} optional_real;

typedef struct serve_settings {
    const char *host, *token_file;
    string_list allowed_hosts;
    int port, grpc_port, metrics_port, allow_http, allow_grpc;
    int max_in_flight_mb, workers, max_batch, batch_wait_us;
    int max_queue, max_connections, max_body_mb, max_response_mb, request_ms, idle_seconds;
    bool allow_load;
} serve_settings;

/* Zero stands for each flag's default. */
typedef struct settings {
    string_list operands;
    bool help, json;

    /* the session */
    int device, kernels, memory_limit_mib, threads;
    bool allow_newer_opset, bfloat16_math, map_files, no_fallback, no_winograd;

    const char *external_data;

    /* inputs */
    string_list inputs;
    shape_list shapes;
    shape_list dims; /* each has a name and one size */
    image_settings image;

    /* run */
    const char *output_dir, *labels;
    int top;
    string_list tensors;
    bool check_finite;

    /* compare */
    const char *against;
    optional_real rtol, atol;

    /* test */
    string_list filters;
    const char *junit;
    int timeout;

    /* bench */
    int runs, streams;
    bool profile, all_steps;
    const char *trace;

    /* inspect */
    bool plan;

    serve_settings serve;
} settings;

#endif

/* Runs one pool in every way that the library can, through the public API. */
#ifndef TARN_TESTS_UNIT_POOL_ROUTES_H
#define TARN_TESTS_UNIT_POOL_ROUTES_H

#include "tests/unit/guarded_buffer.h"
#include "tests/unit/model_builder.h"
#include "tests/unit/pool_oracle.h"

typedef enum pool_entry {
    ENTRY_MODEL,      /* between Transposes, unless the axes are ONNX's */
    ENTRY_AFTER_CONV, /* a Conv that changes nothing but the layout comes first */
    ENTRY_DIRECT,     /* <tarn/pool.h> */
} pool_entry;

typedef struct pool_route {
    pool_entry entry;
    tarn_kernels kernels;
    tarn_device device;
    const char *isa;
    int runs; /* these count the pools that took it */
    int native_runs;
    int onednn_runs;
    int channels_last_runs;
} pool_route;

/* Each kernels choice and instruction set, and the GPU if there is one. Ends with a NULL `isa`. */
pool_route *pool_routes(void);

/* Selects the route's instruction set, and gives its session options. */
tarn_session_options route_options(const pool_route *route, int threads);

/* Fails the test unless every route that can express `c` gives `expected`. */
void check_pool(const pool_case *c, const double *x, const pool_answer *expected, int threads);

/* Nodes from `input` to "y", and to "indices" if `c` has them. */
void build_pool(model_builder *m, const pool_case *c, const char *input);

/* Options that point into `c`, which has explicit pads. */
tarn_pool direct_options(const pool_case *c, int threads);

typedef struct guarded_tensor {
    guarded_buffer buffer;
    tarn_value *value;
} guarded_tensor;

/* With `values` it is read-only. Successive tensors lie differently between their guards. */
guarded_tensor guarded_tensor_new(tarn_dtype type, const shape *s, const double *values);
void guarded_tensor_free(const guarded_tensor *t);

/* Fails the test unless `actual` is within rounding of the values of `expected`. */
void check_values(const pool_case *c, const char *how, const tarn_value *actual,
                  const pool_answer *expected);

#endif

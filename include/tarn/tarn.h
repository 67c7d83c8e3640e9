/* Tarn: an ONNX inference runtime.
 *
 * Conventions:
 * - A call that can fail returns a tarn_status pointer: NULL on success, else an error that the
 *   caller frees. After an error, the call's results are untouched or NULL.
 * - Option structs carry their size. Start from the matching TARN_..._INIT; zero is each field's
 *   default, and a NULL options pointer means all defaults.
 * - Structs that the library hands out may gain fields at the end.
 * - The library never aborts, exits or prints.
 * - Many threads may run one session, and read one value, at once.
 */
#ifndef TARN_TARN_H
#define TARN_TARN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TARN_API __attribute__((visibility("default")))
#define TARN_MUST_USE __attribute__((warn_unused_result))

/* The version, such as "0.1.0". */
TARN_API const char *tarn_version(void);

/* What this build holds and the CPU as it sees it, as one line for people. */
TARN_API const char *tarn_build_info(void);

/* The CPUs that affinity and the cgroup quota allow. */
TARN_API int32_t tarn_available_cpus(void);

/* ---- Status ---- */

typedef struct tarn_status tarn_status;

typedef enum tarn_code {
    TARN_OK = 0,
    TARN_INVALID_ARGUMENT = 1, /* a wrong option, input name, type, shape or value */
    TARN_INVALID_MODEL = 2,    /* the file breaks ONNX's rules, or cannot take these shapes */
    TARN_UNSUPPORTED = 3,      /* valid ONNX that Tarn cannot run */
    TARN_IO_ERROR = 4,
    TARN_OUT_OF_MEMORY = 5,
    TARN_LIMIT_EXCEEDED = 6, /* past one of the documented limits */
    TARN_DEVICE_ERROR = 7,
    TARN_CANCELLED = 8,
    TARN_INTERNAL_ERROR = 9
} tarn_code;

/* All three accept NULL. The message is one line, free of control characters, and lives as long as
 * the status. */
TARN_API tarn_code tarn_status_code(const tarn_status *status);
TARN_API const char *tarn_status_message(const tarn_status *status);
TARN_API void tarn_status_free(tarn_status *status);

/* ---- Element types ---- */

/* Numbered as in ONNX. In memory, types of under 8 bits take one byte an element, in its low bits;
 * a bool is one byte, 0 or 1; a string is a tarn_string. */
typedef enum tarn_dtype {
    TARN_UNDEFINED = 0,
    TARN_FLOAT32 = 1,
    TARN_UINT8 = 2,
    TARN_INT8 = 3,
    TARN_UINT16 = 4,
    TARN_INT16 = 5,
    TARN_INT32 = 6,
    TARN_INT64 = 7,
    TARN_STRING = 8,
    TARN_BOOL = 9,
    TARN_FLOAT16 = 10,
    TARN_FLOAT64 = 11,
    TARN_UINT32 = 12,
    TARN_UINT64 = 13,
    TARN_COMPLEX64 = 14,
    TARN_COMPLEX128 = 15,
    TARN_BFLOAT16 = 16,
    TARN_FLOAT8E4M3FN = 17,
    TARN_FLOAT8E4M3FNUZ = 18,
    TARN_FLOAT8E5M2 = 19,
    TARN_FLOAT8E5M2FNUZ = 20,
    TARN_UINT4 = 21,
    TARN_INT4 = 22,
    TARN_FLOAT4E2M1 = 23,
    TARN_FLOAT8E8M0 = 24,
    TARN_UINT2 = 25,
    TARN_INT2 = 26,
    TARN_FLOAT6E2M3 = 27,
    TARN_FLOAT6E3M2 = 28
} tarn_dtype;

/* Bytes, usually UTF-8, with no terminating NUL. */
typedef struct tarn_string {
    const char *data;
    size_t size;
} tarn_string;

/* Such as "float32"; "undefined" for an unknown type. */
TARN_API const char *tarn_dtype_name(tarn_dtype type);

/* Bytes of memory for one element; 0 for an unknown type. */
TARN_API size_t tarn_dtype_size(tarn_dtype type);

/* Converts `count` numbers as ONNX's Cast does. Strings and complex numbers are refused. The two
 * buffers may have any alignment and must not overlap. */
TARN_API TARN_MUST_USE tarn_status *tarn_convert(tarn_dtype from, const void *source, tarn_dtype to,
                                                 void *target, size_t count);

/* ---- Values ---- */

typedef struct tarn_value tarn_value;

typedef enum tarn_kind {
    TARN_TENSOR = 0,
    TARN_SEQUENCE = 1, /* of tensors */
    TARN_OPTIONAL = 2,
    TARN_MAP = 3,
    /* A sequence of maps with the same keys, as a classifier gives for each row of its input. */
    TARN_MAP_ROWS = 4
} tarn_kind;

/* A row-major tensor with its own memory: a copy of `data` (the text of strings included), or zeros
 * if `data` is NULL. */
TARN_API TARN_MUST_USE tarn_status *tarn_tensor_create(tarn_dtype type, const int64_t *dims,
                                                       size_t rank, const void *data,
                                                       tarn_value **tensor);

/* A tensor over the caller's memory, which must outlive it and be aligned for its element type. No
 * output of a run refers to that memory unless it was passed as that output. */
TARN_API TARN_MUST_USE tarn_status *tarn_tensor_wrap(tarn_dtype type, const int64_t *dims,
                                                     size_t rank, void *data, tarn_value **tensor);

/* A tensor that grows in place, for a model's keys or values. `dims` describes the caller's memory,
 * as for tarn_tensor_wrap. Along the last axis but one, only the first `rows` are in use, and that
 * is the shape that the value has. Give it to a run as an input, and as the output that extends
 * that input: the run adds the new rows, and updates the shape. */
TARN_API TARN_MUST_USE tarn_status *tarn_cache_wrap(tarn_dtype type, const int64_t *dims,
                                                    size_t rank, void *data, int64_t rows,
                                                    tarn_value **cache);

/* A sequence of tensors of element type `type`. It takes its own references to the items. */
TARN_API TARN_MUST_USE tarn_status *tarn_sequence_create(tarn_dtype type, tarn_value *const *items,
                                                         size_t count, tarn_value **sequence);

/* An optional that holds a tensor or a sequence, or nothing if `item` is NULL. It takes its own
 * reference to the item. */
TARN_API TARN_MUST_USE tarn_status *tarn_optional_create(tarn_value *item, tarn_value **optional);

/* `keys` is a vector of n integers or strings. `values` is a tensor of shape [n] for a TARN_MAP, or
 * [rows, n] for TARN_MAP_ROWS. It takes its own references to both. */
TARN_API TARN_MUST_USE tarn_status *tarn_map_create(tarn_value *keys, tarn_value *values,
                                                    tarn_value **map);

/* Those two tensors, which belong to the map. NULL for any other kind of value. */
TARN_API tarn_value *tarn_map_keys(const tarn_value *map);
TARN_API tarn_value *tarn_map_values(const tarn_value *map);

/* Decodes a serialised TensorProto, SequenceProto or OptionalProto, as `kind` says. */
TARN_API TARN_MUST_USE tarn_status *tarn_value_decode(tarn_kind kind, const void *bytes,
                                                      size_t size, tarn_value **value);

/* Drops the caller's reference. Accepts NULL. A value may outlive the session that made it. */
TARN_API void tarn_value_free(tarn_value *value);

TARN_API tarn_kind tarn_value_kind(const tarn_value *value);

/* The element type of a tensor, or of a container's tensors or values; TARN_UNDEFINED if it is not
 * known. */
TARN_API tarn_dtype tarn_value_dtype(const tarn_value *value);

/* The items of a sequence or optional. They belong to the container; NULL past the end. */
TARN_API size_t tarn_value_item_count(const tarn_value *value);
TARN_API tarn_value *tarn_value_item(const tarn_value *value, size_t index);

/* These give 0 or NULL for a value that is not a tensor. */
TARN_API size_t tarn_tensor_rank(const tarn_value *tensor);
TARN_API const int64_t *tarn_tensor_dims(const tarn_value *tensor);
TARN_API size_t tarn_tensor_count(const tarn_value *tensor);
TARN_API void *tarn_tensor_data(const tarn_value *tensor);

/* ---- Tensors on a GPU ---- */

typedef enum tarn_device {
    TARN_DEVICE_CPU = 0,
    TARN_DEVICE_CUDA = 1, /* an error without a usable GPU */
    TARN_DEVICE_AUTO = 2  /* the GPU if it is usable, else the CPU with one warning */
} tarn_device;

/* Such a tensor may be any input or output of a run, but not an item of another value. Its
 * tarn_tensor_data is an address on the device. A call that is given one starts after the work
 * that is already on CUDA's default stream, and has finished when it returns. Work on another
 * stream must finish before the tensor is used or freed.
 *
 * These two are tarn_tensor_create, whose `data` is still in the host's memory, and
 * tarn_tensor_wrap. They take TARN_DEVICE_CPU too, and no strings for a GPU. */
TARN_API TARN_MUST_USE tarn_status *tarn_tensor_create_on(tarn_device device, tarn_dtype type,
                                                          const int64_t *dims, size_t rank,
                                                          const void *data, tarn_value **tensor);
TARN_API TARN_MUST_USE tarn_status *tarn_tensor_wrap_on(tarn_device device, tarn_dtype type,
                                                        const int64_t *dims, size_t rank,
                                                        void *data, tarn_value **tensor);

/* TARN_DEVICE_CPU for any other value. */
TARN_API tarn_device tarn_tensor_device(const tarn_value *tensor);

/* Copies between two tensors of numbers, of one type and shape, wherever they are. They must not
 * overlap, or be caches. */
TARN_API TARN_MUST_USE tarn_status *tarn_tensor_copy(const tarn_value *from, tarn_value *to);

/* ---- Sessions ---- */

/* A loaded model. */
typedef struct tarn_session tarn_session;

/* Which family of CPU kernels is tried first. */
typedef enum tarn_kernels {
    TARN_KERNELS_AUTO = 0,
    TARN_KERNELS_ONEDNN = 1,
    TARN_KERNELS_NATIVE = 2,
    TARN_KERNELS_REFERENCE = 3
} tarn_kernels;

/* How a session holds the model's bytes. */
typedef enum tarn_storage {
    TARN_STORAGE_DEFAULT = 0, /* as TARN_STORAGE_COPY */
    /* Read on opening. The session then depends on no file, and not on the caller's memory. */
    TARN_STORAGE_COPY = 1,
    /* Map files, and use memory in place. Neither may change while the session is open. */
    TARN_STORAGE_BORROW = 2
} tarn_storage;

typedef struct tarn_session_options {
    size_t struct_size;
    /* Called with one line for each warning, from whichever thread is loading or running. */
    void (*on_warning)(void *user, const char *message);
    void *user;
    /* Where external data lies. Default: the model file's folder; none for a model in memory. */
    const char *external_data_dir;
    /* Threads for one run. Default: the CPUs that affinity and the cgroup quota allow. */
    int32_t threads;
    tarn_device device;
    tarn_kernels kernels;
    tarn_storage storage;
    /* Only read the model's description. It opens even with unsupported operators, or without its
     * external data, and cannot run. */
    bool describe_only;
    /* Make it an error for a node to run on the CPU when the device is not TARN_DEVICE_CPU. */
    bool no_fallback;
    /* The most bytes that the session may allocate, over all its runs in flight. Past it, opening
     * or running fails with TARN_OUT_OF_MEMORY. Mapped files, values that the caller holds, and
     * oneDNN's generated code do not count. Default: no limit. */
    uint64_t memory_limit;
    /* Compute every convolution directly. Winograd's method is faster for 3x3 kernels, but rounds
     * more. */
    bool no_winograd;
    /* What errors call the model. Default: its path; nothing for a model in memory. */
    const char *name;
    /* Read a file of an opset newer than Tarn knows as if it were the newest known. An operator may
     * have changed its meaning since, so by default such a file is refused. */
    bool allow_newer_opset;
    /* Makes the random operators that have no seed of their own repeat. Default: they do not. */
    uint64_t seed;
    /* Let float32 convolutions and matrix products round their operands to bfloat16, on a CPU with
     * AMX. Results then have two or three correct digits. */
    bool bfloat16_math;
    /* Tensors of the main graph that become outputs too, after the model's own. No pattern is fused
     * across one. A wrong name is an error that suggests others. */
    const char *const *extra_outputs;
    size_t extra_output_count;
    /* Run each of the file's nodes alone, with nothing fused or folded, as on_node needs. Slow. */
    bool node_by_node;
} tarn_session_options;

#define TARN_SESSION_OPTIONS_INIT                                                                  \
    { .struct_size = sizeof(tarn_session_options) }

TARN_API TARN_MUST_USE tarn_status *
tarn_session_open(const char *path, const tarn_session_options *options, tarn_session **session);

TARN_API TARN_MUST_USE tarn_status *tarn_session_open_memory(const void *bytes, size_t size,
                                                             const tarn_session_options *options,
                                                             tarn_session **session);

/* No run may be in flight. Accepts NULL. */
TARN_API void tarn_session_free(tarn_session *session);

/* An input or output, as the model declares it. */
typedef struct tarn_port {
    const char *name;
    tarn_kind kind;
    tarn_kind item_kind;          /* what an optional holds; else TARN_TENSOR */
    tarn_dtype type;              /* of the tensor, or of a container's tensors */
    int32_t rank;                 /* -1 if not declared */
    const int64_t *dims;          /* -1 for a dynamic dimension */
    const char *const *dim_names; /* "" for a dimension without a name */
    bool has_default;             /* an input that is also an initializer: it may be left out */
    tarn_dtype key_type;          /* of a map, whose values have `type` */
} tarn_port;

typedef struct tarn_opset {
    const char *domain; /* "" for the default domain */
    int64_t version;
} tarn_opset;

/* One kind of operator in the model. */
typedef struct tarn_operator_use {
    const char *domain;
    const char *name;
    size_t count;
    bool supported;
} tarn_operator_use;

/* One of the model's metadata_props. The value may hold NUL bytes, and is followed by one. */
typedef struct tarn_metadata {
    const char *key;
    tarn_string value;
} tarn_metadata;

typedef struct tarn_model_info {
    int64_t ir_version;
    const char *producer;           /* name and version; may be "" */
    const tarn_port *const *inputs; /* those without a default come first */
    size_t input_count;
    const tarn_port *const *outputs;
    size_t output_count;
    const tarn_opset *const *opsets;
    size_t opset_count;
    const tarn_operator_use *const *operators; /* sorted by domain and name */
    size_t operator_count;
    size_t weight_bytes;
    const char *const *external_files; /* the absolute path of each file of external data */
    size_t external_file_count;
    /* What the file says about itself. Each text may be "". */
    const char *producer_name;
    const char *producer_version;
    const char *domain;
    int64_t model_version;
    const char *description;
    const char *graph_name;
    const char *graph_description;
    const tarn_metadata *const *metadata; /* in the file's order */
    size_t metadata_count;
    uint64_t parameter_count;   /* the elements of what weight_bytes counts */
    size_t absent_weight_bytes; /* with describe_only: those whose files cannot be opened */
} tarn_model_info;

/* Valid until the session is freed. Its names are the file's bytes, and may hold anything. */
TARN_API const tarn_model_info *tarn_session_info(const tarn_session *session);

/* The threads that one run uses: those asked for, less any that OpenMP or the system would not
 * grant the thread that opened the session. */
TARN_API int32_t tarn_session_threads(const tarn_session *session);

/* NULL, or TARN_DEVICE_ERROR if the session's GPU is lost. Every run then fails in the same way,
 * and only a new process can use that GPU again. It is quick, and may be called during a run. */
TARN_API TARN_MUST_USE tarn_status *tarn_session_health(const tarn_session *session);

/* ---- Running ---- */

typedef struct tarn_binding {
    const char *name;
    tarn_value *value;
} tarn_binding;

/* One executed step of the plan. Its pointers are valid during the callback only. */
typedef struct tarn_step_info {
    const char *node;   /* the node's name, or else its first output's */
    const char *op;     /* with what was fused into it: "Conv+Add+Relu" */
    const char *device; /* "cpu" or "cuda" */
    const char *kernel; /* family and implementation: "onednn:brg_conv_fwd:avx2" */
    const char *reason; /* why the step is not on the device that was asked for, or "" */
    const char *layout; /* of the first output: "plain" or "channels_last" */
    tarn_dtype type;    /* of the first output */
    size_t rank;
    const int64_t *dims;
    uint64_t start_ns; /* since the run began */
    uint64_t duration_ns;
    uint64_t own_ns; /* less the steps of its subgraphs, which have been reported before it */
    /* A multiply-add is two operations, and any other function of an element one. */
    uint64_t flops;
    uint64_t bytes; /* of its inputs, weights included, and its outputs */
} tarn_step_info;

/* One node that has run. Its pointers are valid during the callback only. */
typedef struct tarn_node_info {
    const char *node;
    const char *op;
    /* Those that it has; for control flow, also what its subgraphs read. */
    const tarn_binding *inputs;
    size_t input_count;
    const tarn_binding *outputs; /* those that something uses */
    size_t output_count;
} tarn_node_info;

typedef struct tarn_run_options {
    size_t struct_size;
    /* Called after each step, on the calling thread. */
    void (*on_step)(void *user, const tarn_step_info *step);
    /* Polled between steps, on the calling thread; true ends the run with TARN_CANCELLED. */
    bool (*should_stop)(void *user);
    void *user;
    /* Ends the run with TARN_CANCELLED once it has taken this long. Default: no limit. */
    uint64_t timeout_ms;
    /* For each of the run's outputs: where a new tensor of numbers is made, TARN_DEVICE_CPU or
     * TARN_DEVICE_CUDA. Default: all in the host's memory. */
    const tarn_device *output_devices;
    /* Called after each node, those of subgraphs too, in a session that has node_by_node. */
    void (*on_node)(void *user, const tarn_node_info *node);
} tarn_run_options;

#define TARN_RUN_OPTIONS_INIT                                                                      \
    { .struct_size = sizeof(tarn_run_options) }

/* Runs the model. Inputs are only read. `outputs` names the outputs wanted, and only what they need
 * is computed. Where an output's value is NULL, the run stores a new value there for the caller to
 * free. Otherwise it must be a tensor of the result's type and shape that overlaps no other
 * output, and the run fills it; after an error its contents are unspecified. If it overlaps an
 * input, the result is as if it were filled last. */
TARN_API TARN_MUST_USE tarn_status *tarn_session_run(tarn_session *session,
                                                     const tarn_run_options *options,
                                                     const tarn_binding *inputs, size_t input_count,
                                                     tarn_binding *outputs, size_t output_count);

/* What a run of the file's nodes would cost, before any is fused. */
typedef struct tarn_estimate {
    size_t struct_size;
    uint64_t flops;            /* as for a step */
    uint64_t activation_bytes; /* the most that are alive at once, with the inputs and outputs */
    size_t uncounted_nodes;    /* loops, and others whose shapes only a run would show */
} tarn_estimate;

#define TARN_ESTIMATE_INIT                                                                         \
    { .struct_size = sizeof(tarn_estimate) }

/* For a session with describe_only. Of an input over 64 KiB, only the type and shape are read. */
TARN_API TARN_MUST_USE tarn_status *tarn_session_estimate(const tarn_session *session,
                                                          const tarn_binding *inputs,
                                                          size_t input_count,
                                                          tarn_estimate *estimate);

#ifdef __cplusplus
}
#endif

#endif

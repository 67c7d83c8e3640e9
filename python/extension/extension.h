/* What the files of the Python extension share. It uses only the stable ABI, and reaches NumPy
 * through the buffer protocol, so one build serves every Python from 3.11 and every NumPy. */
#ifndef TARN_PYTHON_EXTENSION_EXTENSION_H
#define TARN_PYTHON_EXTENSION_EXTENSION_H

#define Py_LIMITED_API 0x030B0000
#include <Python.h>
#include <stdlib.h>
#include <string.h>
#include <tarn/pool.h>

/* ---- module.c ---- */

/* clang-format off */
#define LIBRARY_FUNCTIONS(X)                                                                       \
    X(version) X(build_info) X(status_code) X(status_message) X(status_free) X(dtype_size)         \
    X(tensor_create) X(tensor_wrap) X(sequence_create) X(optional_create) X(map_create)            \
    X(map_keys) X(map_values) X(value_free) X(value_kind) X(value_dtype) X(value_item_count)       \
    X(value_item) X(tensor_rank) X(tensor_dims) X(tensor_count) X(tensor_data) X(session_open)     \
    X(session_open_memory) X(session_free) X(session_info) X(session_run) X(pool_output_shape)     \
    X(pool_forward) X(pool_backward) X(cache_wrap) X(tensor_create_on) X(tensor_wrap_on)         \
    X(tensor_device) X(tensor_copy)
/* clang-format on */

/* The library is loaded at run time, since TARN_LIBRARY may choose it. */
typedef struct library {
#define POINTER(name) __typeof__(tarn_##name) *name; /* NOLINT(bugprone-macro-parentheses) */
    LIBRARY_FUNCTIONS(POINTER)
#undef POINTER
} library;

extern library tarn;

/* What the package's Python half does for this one. */
typedef struct hooks {
    PyObject *make_error; /* (message, code) to an exception */
    PyObject *warn;       /* (message) */
    PyObject *to_value;   /* (source, name, kind, item_kind, type, key_type) to a Value */
    PyObject *to_dtype;   /* an element type's number to NumPy's */
    PyObject *ndarray;
    PyObject *device_tensor; /* a Value on a GPU to a DeviceTensor */
} hooks;

extern hooks python;

/* These two set an exception and return false; `succeeded` only for a status that is not NULL,
 * which it frees. */
bool refuse(const char *message);
bool succeeded(tarn_status *status);

/* A model's text may be any bytes, and these carry them through unchanged. */
PyObject *text_from(const char *bytes, size_t size);
PyObject *bytes_from(PyObject *text);

/* ---- value.c ---- */

/* The largest rank of a NumPy array. */
enum { MOST_DIMS = 64 };

/* A tarn_value, with whatever it needs kept alive. A tensor's bytes are its buffer. */
typedef struct value_object {
    PyObject ob_base;
    tarn_value *value;
    bool owns; /* a reference to `value`; if not, `keep` does */
    PyObject *keep;
} value_object;

extern PyType_Spec value_spec;
extern PyObject *value_type;

/* Takes the reference to `value`, even if it fails. `keep` may be NULL. */
PyObject *value_adopt(tarn_value *value, PyObject *keep);

/* An item of `container`, which is a Value. */
PyObject *value_within(PyObject *container, tarn_value *item);

/* For PyArg_ParseTuple's "O&": a Value's tarn_value, or NULL for None. */
int value_argument(PyObject *object, void *value);

/* A tensor over an ordinary NumPy array. NULL, with no exception, for anything else. */
tarn_value *wrap_plain_array(PyObject *source);

/* The rank, or -1 after an exception. */
int read_dims(PyObject *shape, int64_t *dims);
PyObject *dims_to_tuple(const int64_t *dims, size_t rank);

PyObject *make_plain_tensor(PyObject *module, PyObject *source);
PyObject *make_tensor(PyObject *module, PyObject *arguments);
PyObject *make_cache(PyObject *module, PyObject *arguments);
PyObject *shape_of(PyObject *module, PyObject *object);
PyObject *make_strings(PyObject *module, PyObject *arguments);
PyObject *make_sequence(PyObject *module, PyObject *arguments);
PyObject *make_optional(PyObject *module, PyObject *item);
PyObject *make_map(PyObject *module, PyObject *arguments);

/* ---- results.c ---- */

/* A Value as an array over its memory, or as a list, a dict or None. */
PyObject *to_python(PyObject *module, PyObject *object);

/* ---- device.c ---- */

PyObject *make_on_gpu(PyObject *module, PyObject *arguments);
PyObject *locate_tensor(PyObject *module, PyObject *object);
PyObject *copy_tensor(PyObject *module, PyObject *arguments);

/* ---- dlpack.c ---- */

PyObject *from_dlpack(PyObject *module, PyObject *capsule);
PyObject *to_dlpack(PyObject *module, PyObject *object);

/* ---- session.c, description.c and run.c ---- */

typedef struct session_object {
    PyObject ob_base;
    tarn_session *session;
    const tarn_model_info *info;
    PyObject *model;            /* bytes that the library may be reading in place */
    PyObject *inputs, *outputs; /* from a name to its port's place */
} session_object;

extern PyType_Spec session_spec;

PyObject *session_describe(PyObject *self, PyObject *nothing);
PyObject *session_run(PyObject *self, PyObject *const *arguments, Py_ssize_t count);

/* ---- pool.c ---- */

PyObject *pool_output_shape(PyObject *module, PyObject *arguments);
PyObject *pool_run(PyObject *module, PyObject *arguments);

#endif

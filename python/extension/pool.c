/* <tarn/pool.h>. The options are a tuple, whose axes are the bytes of tarn_pool_axis structs. */
#include "extension.h"

static int options_argument(PyObject *tuple, void *result) {
    tarn_pool *o = result;
    int kind, ceil_mode, count_include_pad;
    PyObject *axes;
    *o = (tarn_pool)TARN_POOL_INIT;
    if (!PyArg_ParseTuple(tuple, "iiO!ppd", &kind, &o->threads, &PyBytes_Type, &axes, &ceil_mode,
                          &count_include_pad, &o->p))
        return 0;
    o->kind = (tarn_pool_kind)kind;
    o->axes = (const tarn_pool_axis *)PyBytes_AsString(axes);
    o->axis_count = (size_t)PyBytes_Size(axes) / sizeof(tarn_pool_axis);
    o->ceil_mode = ceil_mode;
    o->count_include_pad = count_include_pad;
    return 1;
}

PyObject *pool_output_shape(PyObject *module, PyObject *arguments) {
    (void)module;
    tarn_pool options;
    PyObject *shape;
    int64_t dims[MOST_DIMS], result[MOST_DIMS];
    if (!PyArg_ParseTuple(arguments, "O&O", options_argument, &options, &shape))
        return NULL;
    int rank = read_dims(shape, dims);
    if (rank < 0 || !succeeded(tarn.pool_output_shape(&options, dims, (size_t)rank, result)))
        return NULL;
    return dims_to_tuple(result, (size_t)rank);
}

PyObject *pool_run(PyObject *module, PyObject *arguments) {
    (void)module;
    tarn_pool options;
    int backward;
    tarn_value *given, *result, *indices;
    if (!PyArg_ParseTuple(arguments, "O&pO&O&O&", options_argument, &options, &backward,
                          value_argument, &given, value_argument, &result, value_argument,
                          &indices))
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    tarn_status *status = backward ? tarn.pool_backward(&options, given, indices, result)
                                   : tarn.pool_forward(&options, given, result, indices);
    PyEval_RestoreThread(thread);
    return succeeded(status) ? Py_NewRef(Py_None) : NULL;
}

/* Tensors in a GPU's memory. */
#include "extension.h"

PyObject *make_on_gpu(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *shape, *address;
    int type;
    int64_t dims[MOST_DIMS];
    if (!PyArg_ParseTuple(arguments, "OiO", &shape, &type, &address))
        return NULL;
    int rank = read_dims(shape, dims);
    void *data = rank < 0 || address == Py_None ? NULL : PyLong_AsVoidPtr(address);
    if (PyErr_Occurred())
        return NULL;
    tarn_value *value;
    tarn_status *status = address == Py_None
                              ? tarn.tensor_create_on(TARN_DEVICE_CUDA, (tarn_dtype)type, dims,
                                                      (size_t)rank, NULL, &value)
                              : tarn.tensor_wrap_on(TARN_DEVICE_CUDA, (tarn_dtype)type, dims,
                                                    (size_t)rank, data, &value);
    return succeeded(status) ? value_adopt(value, NULL) : NULL;
}

PyObject *locate_tensor(PyObject *module, PyObject *object) {
    (void)module;
    tarn_value *value;
    if (!value_argument(object, &value))
        return NULL;
    return Py_BuildValue("NiN", PyBool_FromLong(tarn.tensor_device(value)),
                         (int)tarn.value_dtype(value), PyLong_FromVoidPtr(tarn.tensor_data(value)));
}

PyObject *copy_tensor(PyObject *module, PyObject *arguments) {
    (void)module;
    tarn_value *from, *to;
    if (!PyArg_ParseTuple(arguments, "O&O&", value_argument, &from, value_argument, &to))
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    tarn_status *status = tarn.tensor_copy(from, to);
    PyEval_RestoreThread(thread);
    return succeeded(status) ? Py_NewRef(Py_None) : NULL;
}

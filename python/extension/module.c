/* The module tarn._core: loading the library, and errors. */
#include "extension.h"

#include <dlfcn.h>

library tarn;
hooks python;

static bool raise_error(const char *message, tarn_code code) {
    PyObject *text = PyUnicode_DecodeUTF8(message, (Py_ssize_t)strlen(message), "replace");
    PyObject *error = PyObject_CallFunction(python.make_error, "Ni", text, (int)code);
    if (error)
        PyErr_SetObject((PyObject *)Py_TYPE(error), error);
    Py_XDECREF(error);
    return false;
}

bool refuse(const char *message) {
    return raise_error(message, TARN_INVALID_ARGUMENT);
}

bool succeeded(tarn_status *status) {
    if (!status)
        return true;
    /* A signal's handler may have raised, and that is why the run stopped. */
    if (!PyErr_Occurred())
        raise_error(tarn.status_message(status), tarn.status_code(status));
    tarn.status_free(status);
    return false;
}

PyObject *text_from(const char *bytes, size_t size) {
    return PyUnicode_DecodeUTF8(size ? bytes : "", (Py_ssize_t)size, "surrogateescape");
}

PyObject *bytes_from(PyObject *text) {
    return PyUnicode_AsEncodedString(text, "utf-8", "surrogateescape");
}

static PyObject *load(PyObject *module, PyObject *arguments) {
    (void)module;
    const char *path;
    if (!PyArg_ParseTuple(arguments, "y", &path))
        return NULL;
    /* Bound at once, so that no library loaded later can take over half of OpenMP. */
    void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    bool found = handle;
#define FIND(name) found = found && (*(void **)&tarn.name = dlsym(handle, "tarn_" #name));
    LIBRARY_FUNCTIONS(FIND)
    if (!found)
        return PyErr_Format(PyExc_ImportError, "cannot load libtarn: %s", dlerror());
    return Py_BuildValue("ss", tarn.version(), tarn.build_info());
}

static PyObject *set_hooks(PyObject *module, PyObject *arguments) {
    (void)module;
    if (!PyArg_ParseTuple(arguments, "OOOOOO", &python.make_error, &python.warn, &python.to_value,
                          &python.to_dtype, &python.ndarray, &python.device_tensor))
        return NULL;
    Py_INCREF(arguments); /* They are kept for good. */
    Py_RETURN_NONE;
}

/* _core.pyi describes them. */
static PyMethodDef functions[] = {
    {"load", load, METH_VARARGS},
    {"set_hooks", set_hooks, METH_VARARGS},
    {"plain_tensor", make_plain_tensor, METH_O},
    {"tensor", make_tensor, METH_VARARGS},
    {"cache", make_cache, METH_VARARGS},
    {"shape", shape_of, METH_O},
    {"strings", make_strings, METH_VARARGS},
    {"sequence", make_sequence, METH_VARARGS},
    {"optional", make_optional, METH_O},
    {"mapping", make_map, METH_VARARGS},
    {"to_python", to_python, METH_O},
    {"on_gpu", make_on_gpu, METH_VARARGS},
    {"locate", locate_tensor, METH_O},
    {"copy", copy_tensor, METH_VARARGS},
    {"from_dlpack", from_dlpack, METH_O},
    {"to_dlpack", to_dlpack, METH_O},
    {"pool_output_shape", pool_output_shape, METH_VARARGS},
    {"pool_run", pool_run, METH_VARARGS},
    {0},
};

PyMODINIT_FUNC PyInit__core(void) {
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "tarn._core", NULL, -1, functions};
    PyObject *module = PyModule_Create(&definition);
    PyObject *session_type = module ? PyType_FromSpec(&session_spec) : NULL;
    value_type = session_type ? PyType_FromSpec(&value_spec) : NULL;
    if (!value_type || PyModule_AddObjectRef(module, "Session", session_type) < 0 ||
        PyModule_AddObjectRef(module, "Value", value_type) < 0)
        Py_CLEAR(module);
    Py_XDECREF(session_type);
    return module;
}

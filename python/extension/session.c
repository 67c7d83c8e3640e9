/* The type Session: opening and closing. */
#include "extension.h"

static void forward_warning(void *user, const char *message) {
    (void)user;
    PyGILState_STATE state = PyGILState_Ensure();
    PyObject *text = PyUnicode_DecodeUTF8(message, (Py_ssize_t)strlen(message), "replace");
    PyObject *result = PyObject_CallFunction(python.warn, "N", text);
    if (!result)
        PyErr_WriteUnraisable(python.warn);
    Py_XDECREF(result);
    PyGILState_Release(state);
}

static PyObject *index_ports(const tarn_port *const *ports, size_t count) {
    PyObject *places = PyDict_New();
    for (size_t i = 0; places && i < count; i++) {
        PyObject *name = text_from(ports[i]->name, strlen(ports[i]->name));
        PyObject *place = name ? PyLong_FromSize_t(i) : NULL;
        if (!place || PyDict_SetItem(places, name, place) < 0)
            Py_CLEAR(places);
        Py_XDECREF(name);
        Py_XDECREF(place);
    }
    return places;
}

/* An array, for PyMem_Free, that points into a tuple of bytes. */
static const char **list_texts(PyObject *tuple) {
    const char **texts = PyMem_Calloc((size_t)PyTuple_Size(tuple) + 1, sizeof *texts);
    if (!texts)
        PyErr_NoMemory();
    for (Py_ssize_t i = 0; texts && i < PyTuple_Size(tuple); i++) {
        if (PyBytes_AsStringAndSize(PyTuple_GetItem(tuple, i), (char **)&texts[i], NULL) < 0) {
            PyMem_Free(texts);
            texts = NULL;
        }
    }
    return texts;
}

static bool open_session(session_object *self, PyObject *arguments) {
    tarn_session_options o = TARN_SESSION_OPTIONS_INIT;
    int is_path, device, kernels, storage, no_fallback, no_winograd, allow_newer_opset,
        bfloat16_math;
    unsigned long long memory_limit, seed;
    PyObject *model, *folder, *extras;
    if (!PyArg_ParseTuple(arguments, "O!pOiiiipKppKpO!", &PyBytes_Type, &model, &is_path, &folder,
                          &o.threads, &device, &kernels, &storage, &no_fallback, &memory_limit,
                          &no_winograd, &allow_newer_opset, &seed, &bfloat16_math, &PyTuple_Type,
                          &extras) ||
        (folder != Py_None && !(o.external_data_dir = PyBytes_AsString(folder))))
        return false;
    o.on_warning = forward_warning;
    o.device = (tarn_device)device;
    o.kernels = (tarn_kernels)kernels;
    o.storage = (tarn_storage)storage;
    o.no_fallback = no_fallback;
    o.memory_limit = memory_limit;
    o.no_winograd = no_winograd;
    o.allow_newer_opset = allow_newer_opset;
    o.seed = seed;
    o.bfloat16_math = bfloat16_math;
    o.extra_output_count = (size_t)PyTuple_Size(extras);
    const char **names = list_texts(extras);
    if (!names)
        return false;
    o.extra_outputs = names;
    self->model = Py_NewRef(model);
    const char *bytes = PyBytes_AsString(model);
    size_t size = (size_t)PyBytes_Size(model);
    PyThreadState *thread = PyEval_SaveThread();
    tarn_status *status = is_path ? tarn.session_open(bytes, &o, &self->session)
                                  : tarn.session_open_memory(bytes, size, &o, &self->session);
    PyEval_RestoreThread(thread);
    PyMem_Free(names);
    if (!succeeded(status))
        return false;
    self->info = tarn.session_info(self->session);
    self->inputs = index_ports(self->info->inputs, self->info->input_count);
    self->outputs =
        self->inputs ? index_ports(self->info->outputs, self->info->output_count) : NULL;
    return self->outputs;
}

static PyObject *create(PyTypeObject *type, PyObject *arguments, PyObject *keywords) {
    (void)keywords;
    PyObject *self = PyType_GenericAlloc(type, 0);
    if (self && !open_session((session_object *)self, arguments))
        Py_CLEAR(self);
    return self;
}

/* A run in flight holds a reference, so there is none. */
static void destroy(PyObject *object) {
    session_object *self = (session_object *)object;
    PyTypeObject *type = Py_TYPE(object);
    tarn.session_free(self->session);
    Py_XDECREF(self->model);
    Py_XDECREF(self->inputs);
    Py_XDECREF(self->outputs);
    PyObject_Free(self);
    Py_DECREF((PyObject *)type);
}

static PyMethodDef methods[] = {
    {"describe", session_describe, METH_NOARGS},
    {"run", (PyCFunction)(void (*)(void))session_run, METH_FASTCALL},
    {0},
};

PyType_Spec session_spec = {
    "tarn._core.Session", sizeof(session_object), 0, Py_TPFLAGS_DEFAULT,
    (PyType_Slot[]){{Py_tp_new, create}, {Py_tp_dealloc, destroy}, {Py_tp_methods, methods}, {0}}};

/* Session.run: Python's objects to bindings and back. Ordinary arrays never leave C. */
#include "extension.h"

#include <time.h>
#include <unistd.h>

/* Taking the GIL may mean waiting for another thread, so signals are looked at only this often. */
enum { SIGNAL_INTERVAL_MS = 50 };

typedef struct operand {
    PyObject *name, *source; /* kept alive for the run; either may be NULL */
    bool owned;              /* the binding's value is ours to free */
} operand;

/* The inputs, and then the outputs. */
typedef struct request {
    const session_object *session;
    size_t inputs, outputs;
    tarn_binding *bindings;
    operand *operands;
    tarn_device *devices; /* for the outputs alone */
} request;

typedef struct watch {
    const volatile char *stop; /* may be NULL */
    int64_t next_look_ms;
    PyThreadState *thread;
} watch;

static bool should_stop(void *user) {
    watch *w = user;
    if (w->stop && *w->stop)
        return true;
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &t);
    int64_t now = t.tv_sec * 1000 + t.tv_nsec / 1000000, due = w->next_look_ms;
    if (now < due)
        return false;
    w->next_look_ms = now + SIGNAL_INTERVAL_MS;
    /* Only the main thread handles signals. */
    if (!due || gettid() != getpid())
        return false;
    PyEval_RestoreThread(w->thread);
    bool raised = PyErr_CheckSignals() < 0;
    w->thread = PyEval_SaveThread();
    return raised;
}

/* Sets the binding's name. An unknown one has no port, and goes on to the library, whose message
 * lists the right ones. */
static bool find_port(request *r, size_t index, PyObject *name, const tarn_port **port) {
    bool is_input = index < r->inputs;
    const session_object *s = r->session;
    PyObject *place = PyDict_GetItemWithError(is_input ? s->inputs : s->outputs, name);
    if (place) {
        *port = (is_input ? s->info->inputs : s->info->outputs)[PyLong_AsSize_t(place)];
        r->bindings[index].name = (*port)->name;
        return true;
    }
    static const tarn_port unknown = {.kind = TARN_TENSOR};
    *port = &unknown;
    if (PyErr_Occurred())
        return false;
    if (!PyUnicode_Check(name))
        return refuse("the name of an input or output must be a str");
    PyObject *bytes = r->operands[index].name = bytes_from(name);
    if (!bytes)
        return false;
    r->bindings[index].name = PyBytes_AsString(bytes);
    return strlen(r->bindings[index].name) == (size_t)PyBytes_Size(bytes) ||
           refuse("a name holds a NUL character");
}

static bool bind_input(request *r, size_t index, PyObject *name, PyObject *source) {
    const tarn_port *port;
    operand *o = &r->operands[index];
    tarn_value **value = &r->bindings[index].value;
    if (!find_port(r, index, name, &port))
        return false;
    *value = port->kind == TARN_TENSOR ? wrap_plain_array(source) : NULL;
    o->owned = *value;
    o->source = o->owned
                    ? Py_NewRef(source)
                    : PyObject_CallFunction(python.to_value, "OOiiii", source, name, port->kind,
                                            port->item_kind, port->type, port->key_type);
    return o->owned || (o->source && value_argument(o->source, value));
}

static bool bind_inputs(request *r, PyObject *feed) {
    PyObject *name, *source;
    Py_ssize_t at = 0;
    for (size_t i = 0; i < r->inputs; i++) {
        if (!PyDict_Next(feed, &at, &name, &source))
            return refuse("the inputs changed during the call");
        if (!bind_input(r, i, name, source))
            return false;
    }
    return true;
}

/* `names` is a tuple, or None for all. `targets` is None, or has for each a Value, or None for a
 * new array, or True for a new tensor on the GPU. */
static bool bind_outputs(request *r, PyObject *names, PyObject *targets) {
    for (size_t i = 0; i < r->outputs; i++) {
        size_t index = r->inputs + i;
        tarn_binding *b = &r->bindings[index];
        const tarn_port *ignored;
        if (names == Py_None)
            b->name = r->session->info->outputs[i]->name;
        else if (!find_port(r, index, PyTuple_GetItem(names, (Py_ssize_t)i), &ignored))
            return false;
        PyObject *target = targets == Py_None ? Py_None : PyTuple_GetItem(targets, (Py_ssize_t)i);
        if (target == Py_True)
            r->devices[i] = TARN_DEVICE_CUDA;
        else if (!target || !value_argument(target, &b->value))
            return false;
        r->operands[index].owned = !b->value;
    }
    return true;
}

static bool execute(request *r, PyObject *stop) {
    Py_buffer flag = {0};
    if (stop != Py_None && PyObject_GetBuffer(stop, &flag, PyBUF_SIMPLE) < 0)
        return false;
    watch w = {flag.len ? flag.buf : NULL};
    tarn_run_options options = {sizeof options, .should_stop = should_stop, .user = &w,
                                .output_devices = r->devices};
    w.thread = PyEval_SaveThread();
    tarn_status *status = tarn.session_run(r->session->session, &options, r->bindings, r->inputs,
                                           r->bindings + r->inputs, r->outputs);
    PyEval_RestoreThread(w.thread);
    PyBuffer_Release(&flag);
    return succeeded(status);
}

/* None stands for an output that was written into its target. */
static PyObject *take_result(request *r, size_t index) {
    if (!r->operands[index].owned)
        Py_RETURN_NONE;
    r->operands[index].owned = false;
    PyObject *value = value_adopt(r->bindings[index].value, NULL);
    PyObject *result = value ? to_python(NULL, value) : NULL;
    Py_XDECREF(value);
    return result;
}

static PyObject *take_results(request *r) {
    PyObject *results = PyList_New((Py_ssize_t)r->outputs);
    for (size_t i = 0; results && i < r->outputs; i++) {
        PyObject *result = take_result(r, r->inputs + i);
        if (!result || PyList_SetItem(results, (Py_ssize_t)i, result) < 0)
            Py_CLEAR(results);
    }
    return results;
}

PyObject *session_run(PyObject *self, PyObject *const *arguments, Py_ssize_t count) {
    enum { NAMES, FEED, TARGETS, STOP, ARGUMENTS };
    if (count != ARGUMENTS || !PyDict_Check(arguments[FEED]) ||
        (arguments[NAMES] != Py_None && !PyTuple_Check(arguments[NAMES])))
        return PyErr_Format(PyExc_TypeError,
                            "expected a tuple of names, a dict, targets and a flag");
    request r = {(session_object *)self, (size_t)PyDict_Size(arguments[FEED])};
    r.outputs = arguments[NAMES] == Py_None ? r.session->info->output_count
                                            : (size_t)PyTuple_Size(arguments[NAMES]);
    size_t total = r.inputs + r.outputs;
    r.bindings = PyMem_Calloc(total, sizeof(tarn_binding) + sizeof(operand) + sizeof(tarn_device));
    if (!r.bindings)
        return PyErr_NoMemory();
    r.operands = (operand *)(r.bindings + total);
    r.devices = (tarn_device *)(r.operands + total);
    bool ran = bind_inputs(&r, arguments[FEED]) &&
               bind_outputs(&r, arguments[NAMES], arguments[TARGETS]) &&
               execute(&r, arguments[STOP]);
    PyObject *results = ran ? take_results(&r) : NULL;
    for (size_t i = 0; i < total; i++) {
        if (r.operands[i].owned)
            tarn.value_free(r.bindings[i].value);
        Py_XDECREF(r.operands[i].name);
        Py_XDECREF(r.operands[i].source);
    }
    PyMem_Free(r.bindings);
    return results;
}

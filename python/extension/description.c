/* tarn_model_info as plain Python objects. */
#include "extension.h"

static PyObject *text(const char *bytes) {
    return text_from(bytes, strlen(bytes));
}

static PyObject *list_of(PyObject *(*describe)(const void *items, size_t index), const void *items,
                         size_t count) {
    PyObject *list = PyList_New((Py_ssize_t)count);
    for (size_t i = 0; list && i < count; i++) {
        PyObject *item = describe(items, i);
        if (!item || PyList_SetItem(list, (Py_ssize_t)i, item) < 0)
            Py_CLEAR(list);
    }
    return list;
}

static PyObject *describe_dim(const void *port, size_t axis) {
    const tarn_port *p = port;
    if (p->dims[axis] >= 0)
        return PyLong_FromLongLong(p->dims[axis]);
    return *p->dim_names[axis] ? text(p->dim_names[axis]) : Py_NewRef(Py_None);
}

static PyObject *describe_port(const void *ports, size_t index) {
    const tarn_port *p = ((const tarn_port *const *)ports)[index];
    return Py_BuildValue("NiiiiNN", text(p->name), p->kind, p->item_kind, p->type, p->key_type,
                         list_of(describe_dim, p, p->rank < 0 ? 0 : (size_t)p->rank),
                         PyBool_FromLong(p->has_default));
}

static PyObject *describe_entry(const void *entries, size_t index) {
    const tarn_metadata *entry = ((const tarn_metadata *const *)entries)[index];
    return Py_BuildValue("NN", text(entry->key), text_from(entry->value.data, entry->value.size));
}

PyObject *session_describe(PyObject *self, PyObject *nothing) {
    (void)nothing;
    const tarn_model_info *m = ((session_object *)self)->info;
    return Py_BuildValue("NNN{sNsNsNsLsNsNsN}", list_of(describe_port, m->inputs, m->input_count),
                         list_of(describe_port, m->outputs, m->output_count),
                         list_of(describe_entry, m->metadata, m->metadata_count), "producer_name",
                         text(m->producer_name), "producer_version", text(m->producer_version),
                         "domain", text(m->domain), "version", (long long)m->model_version,
                         "description", text(m->description), "graph_name", text(m->graph_name),
                         "graph_description", text(m->graph_description));
}

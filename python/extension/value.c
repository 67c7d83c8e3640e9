/* The type Value, and making one from Python's objects. */
#include "extension.h"

PyObject *value_type;

static PyObject *new_value(tarn_value *value, bool owns, PyObject *keep) {
    value_object *self = PyObject_New(value_object, (PyTypeObject *)value_type);
    if (!self)
        return NULL;
    self->value = value;
    self->owns = owns;
    self->keep = Py_XNewRef(keep);
    return (PyObject *)self;
}

PyObject *value_adopt(tarn_value *value, PyObject *keep) {
    PyObject *self = new_value(value, true, keep);
    if (!self)
        tarn.value_free(value);
    return self;
}

PyObject *value_within(PyObject *container, tarn_value *item) {
    return new_value(item, false, container);
}

static void destroy(PyObject *object) {
    value_object *self = (value_object *)object;
    if (self->owns)
        tarn.value_free(self->value);
    Py_XDECREF(self->keep);
    PyObject_Free(self);
    Py_DECREF(value_type);
}

static int get_buffer(PyObject *object, Py_buffer *view, int flags) {
    const tarn_value *value = ((value_object *)object)->value;
    if (tarn.tensor_device(value)) {
        view->obj = NULL;
        PyErr_SetString(PyExc_BufferError, "the tensor is on a GPU");
        return -1;
    }
    size_t bytes = tarn.tensor_count(value) * tarn.dtype_size(tarn.value_dtype(value));
    return PyBuffer_FillInfo(view, object, tarn.tensor_data(value), (Py_ssize_t)bytes, 0, flags);
}

PyType_Spec value_spec = {
    "tarn._core.Value", sizeof(value_object), 0, Py_TPFLAGS_DISALLOW_INSTANTIATION,
    (PyType_Slot[]){{Py_tp_dealloc, destroy}, {Py_bf_getbuffer, get_buffer}, {0}}};

int value_argument(PyObject *object, void *value) {
    if (object != Py_None && (PyObject *)Py_TYPE(object) != value_type) {
        PyErr_SetString(PyExc_TypeError, "expected a Value");
        return 0;
    }
    *(tarn_value **)value = object == Py_None ? NULL : ((value_object *)object)->value;
    return 1;
}

/* NumPy marks any other byte order or alignment with a prefix, which matches nothing here. */
static tarn_dtype type_of_buffer(const Py_buffer *view) {
    static const struct {
        char letters[8];
        tarn_dtype by_size[4]; /* 1, 2, 4 and 8 bytes */
    } kinds[] = {{"efd", {0, TARN_FLOAT16, TARN_FLOAT32, TARN_FLOAT64}},
                 {"bhilq", {TARN_INT8, TARN_INT16, TARN_INT32, TARN_INT64}},
                 {"BHILQ", {TARN_UINT8, TARN_UINT16, TARN_UINT32, TARN_UINT64}},
                 {"?", {TARN_BOOL}}};
    for (size_t i = 0; view->format[0] && !view->format[1] && i < Py_ARRAY_LENGTH(kinds); i++) {
        if (strchr(kinds[i].letters, view->format[0]))
            return kinds[i].by_size[__builtin_ctz((unsigned)view->itemsize)];
    }
    return TARN_UNDEFINED;
}

static tarn_status *wrap(const Py_buffer *view, tarn_dtype type, tarn_value **value) {
    int64_t dims[PyBUF_MAX_NDIM];
    for (int a = 0; a < view->ndim; a++)
        dims[a] = view->shape[a];
    return tarn.tensor_wrap(type, dims, (size_t)view->ndim, view->buf, value);
}

/* An array's memory stays where it is while anything else refers to the array. */
tarn_value *wrap_plain_array(PyObject *source) {
    Py_buffer view;
    tarn_value *value = NULL;
    if ((PyObject *)Py_TYPE(source) != python.ndarray)
        return NULL;
    if (PyObject_GetBuffer(source, &view, PyBUF_C_CONTIGUOUS | PyBUF_FORMAT) < 0) {
        PyErr_Clear();
        return NULL;
    }
    tarn_dtype type = type_of_buffer(&view);
    if (type != TARN_UNDEFINED)
        tarn.status_free(wrap(&view, type, &value));
    PyBuffer_Release(&view);
    return value;
}

PyObject *make_plain_tensor(PyObject *module, PyObject *source) {
    (void)module;
    tarn_value *value = wrap_plain_array(source);
    return value ? value_adopt(value, source) : Py_NewRef(Py_None);
}

PyObject *make_tensor(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *array;
    int type;
    Py_buffer view;
    if (!PyArg_ParseTuple(arguments, "Oi", &array, &type) ||
        PyObject_GetBuffer(array, &view, PyBUF_C_CONTIGUOUS) < 0)
        return NULL;
    tarn_value *value = NULL;
    bool ok = (size_t)view.itemsize == tarn.dtype_size((tarn_dtype)type)
                  ? succeeded(wrap(&view, (tarn_dtype)type, &value))
                  : refuse("the array's elements do not have the size of that type");
    PyBuffer_Release(&view);
    return ok ? value_adopt(value, array) : NULL;
}

PyObject *make_cache(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *array;
    int type;
    long long rows;
    Py_buffer view;
    if (!PyArg_ParseTuple(arguments, "OiL", &array, &type, &rows) ||
        PyObject_GetBuffer(array, &view, PyBUF_C_CONTIGUOUS | PyBUF_WRITABLE) < 0)
        return NULL;
    int64_t dims[PyBUF_MAX_NDIM];
    for (int a = 0; a < view.ndim; a++)
        dims[a] = view.shape[a];
    tarn_value *value = NULL;
    bool ok = succeeded(
        tarn.cache_wrap((tarn_dtype)type, dims, (size_t)view.ndim, view.buf, rows, &value));
    PyBuffer_Release(&view);
    return ok ? value_adopt(value, array) : NULL;
}

PyObject *shape_of(PyObject *module, PyObject *object) {
    (void)module;
    tarn_value *value;
    return value_argument(object, &value)
               ? dims_to_tuple(tarn.tensor_dims(value), tarn.tensor_rank(value))
               : NULL;
}

int read_dims(PyObject *shape, int64_t *dims) {
    Py_ssize_t rank = PyTuple_Size(shape);
    if (rank > MOST_DIMS)
        refuse("the shape has too many dimensions");
    for (Py_ssize_t a = 0; a < rank && !PyErr_Occurred(); a++)
        dims[a] = PyLong_AsLongLong(PyTuple_GetItem(shape, a));
    return PyErr_Occurred() ? -1 : (int)rank;
}

PyObject *dims_to_tuple(const int64_t *dims, size_t rank) {
    PyObject *tuple = PyTuple_New((Py_ssize_t)rank);
    for (size_t a = 0; tuple && a < rank; a++) {
        PyObject *length = PyLong_FromLongLong(dims[a]);
        if (!length || PyTuple_SetItem(tuple, (Py_ssize_t)a, length) < 0)
            Py_CLEAR(tuple);
    }
    return tuple;
}

/* A str keeps its own UTF-8, unless it has surrogates. Then the list gets bytes in its place. */
static bool read_text(PyObject *texts, Py_ssize_t index, tarn_string *text) {
    PyObject *item = PyList_GetItem(texts, index);
    Py_ssize_t size = 0;
    if (item && PyUnicode_Check(item)) {
        text->data = PyUnicode_AsUTF8AndSize(item, &size);
        text->size = (size_t)size;
        if (text->data)
            return true;
        PyErr_Clear();
        if (!(item = bytes_from(item)) || PyList_SetItem(texts, index, item) < 0)
            return false;
    }
    char *bytes;
    if (!item || PyBytes_AsStringAndSize(item, &bytes, &size) < 0)
        return false;
    *text = (tarn_string){bytes, (size_t)size};
    return true;
}

/* The strings point into the items of the list, which nothing else may change. */
PyObject *make_strings(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *texts, *shape;
    int64_t dims[MOST_DIMS];
    tarn_value *value;
    if (!PyArg_ParseTuple(arguments, "O!O", &PyList_Type, &texts, &shape))
        return NULL;
    int rank = read_dims(shape, dims);
    if (rank < 0 || !succeeded(tarn.tensor_create(TARN_STRING, dims, (size_t)rank, NULL, &value)))
        return NULL;
    PyObject *self = value_adopt(value, texts);
    tarn_string *strings = self ? tarn.tensor_data(value) : NULL;
    for (size_t i = 0, count = self ? tarn.tensor_count(value) : 0; self && i < count; i++) {
        if (!read_text(texts, (Py_ssize_t)i, &strings[i]))
            Py_CLEAR(self);
    }
    return self;
}

PyObject *make_sequence(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *items;
    int declared;
    if (!PyArg_ParseTuple(arguments, "O!i", &PyTuple_Type, &items, &declared))
        return NULL;
    size_t count = (size_t)PyTuple_Size(items);
    tarn_value **values = PyMem_Calloc(count + 1, sizeof(tarn_value *)), *sequence = NULL;
    bool ok = values || PyErr_NoMemory();
    for (size_t i = 0; ok && values && i < count; i++)
        ok = value_argument(PyTuple_GetItem(items, (Py_ssize_t)i), &values[i]);
    if (ok && values) {
        tarn_dtype type = count ? tarn.value_dtype(values[0]) : (tarn_dtype)declared;
        ok = succeeded(tarn.sequence_create(type, values, count, &sequence));
    }
    PyMem_Free(values);
    return ok ? value_adopt(sequence, items) : NULL;
}

PyObject *make_optional(PyObject *module, PyObject *item) {
    (void)module;
    tarn_value *held, *optional;
    return value_argument(item, &held) && succeeded(tarn.optional_create(held, &optional))
               ? value_adopt(optional, item)
               : NULL;
}

PyObject *make_map(PyObject *module, PyObject *arguments) {
    (void)module;
    tarn_value *keys, *values, *map;
    return PyArg_ParseTuple(arguments, "O&O&", value_argument, &keys, value_argument, &values) &&
                   succeeded(tarn.map_create(keys, values, &map))
               ? value_adopt(map, arguments)
               : NULL;
}

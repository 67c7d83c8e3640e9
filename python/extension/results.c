/* Values to Python's objects. */
#include "extension.h"

static tarn_value *value_of(PyObject *object) {
    return ((value_object *)object)->value;
}

/* A borrowed reference. */
static PyObject *dtype_for(tarn_dtype type) {
    static PyObject *known[64];
    if ((size_t)type >= Py_ARRAY_LENGTH(known)) {
        refuse("a result has an unknown element type");
        return NULL;
    }
    if (!known[type])
        known[type] = PyObject_CallFunction(python.to_dtype, "i", (int)type);
    return known[type];
}

/* `buffer` may be NULL for an array with memory of its own. */
static PyObject *new_array(const int64_t *dims, size_t rank, tarn_dtype type, PyObject *buffer) {
    PyObject *dtype = dtype_for(type), *shape = dtype ? dims_to_tuple(dims, rank) : NULL;
    PyObject *array =
        shape ? PyObject_CallFunctionObjArgs(python.ndarray, shape, dtype, buffer, NULL) : NULL;
    Py_XDECREF(shape);
    return array;
}

static PyObject *string_array(const tarn_value *value) {
    const tarn_string *strings = tarn.tensor_data(value);
    PyObject *array =
        new_array(tarn.tensor_dims(value), tarn.tensor_rank(value), TARN_STRING, NULL);
    Py_buffer view;
    if (!array || PyObject_GetBuffer(array, &view, PyBUF_C_CONTIGUOUS | PyBUF_WRITABLE) < 0) {
        Py_XDECREF(array);
        return NULL;
    }
    PyObject **items = view.buf;
    for (size_t i = 0, count = tarn.tensor_count(value); array && i < count; i++) {
        PyObject *none = items[i];
        if (!(items[i] = text_from(strings[i].data, strings[i].size)))
            Py_CLEAR(array);
        Py_XDECREF(none);
    }
    PyBuffer_Release(&view);
    return array;
}

static PyObject *tensor_to_array(PyObject *owner) {
    const tarn_value *value = value_of(owner);
    tarn_dtype type = tarn.value_dtype(value);
    if (type == TARN_STRING)
        return string_array(value);
    return new_array(tarn.tensor_dims(value), tarn.tensor_rank(value), type,
                     tarn.tensor_count(value) ? owner : NULL);
}

static PyObject *part_to_python(PyObject *container, tarn_value *part) {
    PyObject *item = value_within(container, part), *result = item ? to_python(NULL, item) : NULL;
    Py_XDECREF(item);
    return result;
}

static PyObject *sequence_to_list(PyObject *owner) {
    size_t count = tarn.value_item_count(value_of(owner));
    PyObject *list = PyList_New((Py_ssize_t)count);
    for (size_t i = 0; list && i < count; i++) {
        PyObject *item = part_to_python(owner, tarn.value_item(value_of(owner), i));
        if (!item || PyList_SetItem(list, (Py_ssize_t)i, item) < 0)
            Py_CLEAR(list);
    }
    return list;
}

/* Element `index` of a map's keys or values. */
static PyObject *element(const tarn_value *tensor, size_t index) {
    const void *data = tarn.tensor_data(tensor);
    switch (tarn.value_dtype(tensor)) {
    case TARN_FLOAT32:
        return PyFloat_FromDouble(((const float *)data)[index]);
    case TARN_FLOAT64:
        return PyFloat_FromDouble(((const double *)data)[index]);
    case TARN_INT64:
        return PyLong_FromLongLong(((const int64_t *)data)[index]);
    case TARN_STRING:
        return text_from(((const tarn_string *)data)[index].data,
                         ((const tarn_string *)data)[index].size);
    default:
        refuse("a map may hold only float32, float64, int64 and strings");
        return NULL;
    }
}

static PyObject *key_tuple(const tarn_value *keys) {
    PyObject *tuple = PyTuple_New((Py_ssize_t)tarn.tensor_count(keys));
    for (size_t i = 0; tuple && i < tarn.tensor_count(keys); i++) {
        PyObject *key = element(keys, i);
        if (!key || PyTuple_SetItem(tuple, (Py_ssize_t)i, key) < 0)
            Py_CLEAR(tuple);
    }
    return tuple;
}

static PyObject *row_to_dict(PyObject *keys, const tarn_value *values, size_t row) {
    size_t count = (size_t)PyTuple_Size(keys);
    PyObject *dict = PyDict_New();
    for (size_t i = 0; dict && i < count; i++) {
        PyObject *value = element(values, row * count + i);
        if (!value || PyDict_SetItem(dict, PyTuple_GetItem(keys, (Py_ssize_t)i), value) < 0)
            Py_CLEAR(dict);
        Py_XDECREF(value);
    }
    return dict;
}

static PyObject *rows_to_list(PyObject *keys, const tarn_value *values) {
    Py_ssize_t rows = (Py_ssize_t)tarn.tensor_dims(values)[0];
    PyObject *list = PyList_New(rows);
    for (Py_ssize_t row = 0; list && row < rows; row++) {
        PyObject *dict = row_to_dict(keys, values, (size_t)row);
        if (!dict || PyList_SetItem(list, row, dict) < 0)
            Py_CLEAR(list);
    }
    return list;
}

static PyObject *map_to_python(const tarn_value *map) {
    const tarn_value *values = tarn.map_values(map);
    PyObject *keys = key_tuple(tarn.map_keys(map));
    if (!keys)
        return NULL;
    PyObject *result = tarn.value_kind(map) == TARN_MAP ? row_to_dict(keys, values, 0)
                                                        : rows_to_list(keys, values);
    Py_DECREF(keys);
    return result;
}

/* A run's results share no memory with anything, so their arrays may be written to. */
PyObject *to_python(PyObject *module, PyObject *object) {
    (void)module;
    tarn_value *value;
    if (!value_argument(object, &value))
        return NULL;
    if (!value)
        Py_RETURN_NONE;
    switch (tarn.value_kind(value)) {
    case TARN_TENSOR:
        return tarn.tensor_device(value)
                   ? PyObject_CallFunctionObjArgs(python.device_tensor, object, NULL)
                   : tensor_to_array(object);
    case TARN_SEQUENCE:
        return sequence_to_list(object);
    case TARN_OPTIONAL:
        return tarn.value_item_count(value) ? part_to_python(object, tarn.value_item(value, 0))
                                            : Py_NewRef(Py_None);
    default:
        return map_to_python(value);
    }
}

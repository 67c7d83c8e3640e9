/* Tensors to and from DLPack's capsules, without a copy. */
#include "extension.h"

#include <dlpack/dlpack.h>

static const char FRESH[] = "dltensor", USED[] = "used_dltensor", OWNED[] = "tarn.dltensor";

/* Codes from after DLPack 0.6. */
enum { DL_BOOL = 6, DL_E4M3FN = 10, DL_E4M3FNUZ, DL_E5M2, DL_E5M2FNUZ, DL_E8M0 };

static const uint8_t codes[] = {
    [TARN_FLOAT16] = kDLFloat,     [TARN_FLOAT32] = kDLFloat,
    [TARN_FLOAT64] = kDLFloat,     [TARN_BFLOAT16] = kDLBfloat,
    [TARN_UINT8] = kDLUInt,        [TARN_UINT16] = kDLUInt,
    [TARN_UINT32] = kDLUInt,       [TARN_UINT64] = kDLUInt,
    [TARN_INT8] = kDLInt,          [TARN_INT16] = kDLInt,
    [TARN_INT32] = kDLInt,         [TARN_INT64] = kDLInt,
    [TARN_COMPLEX64] = kDLComplex, [TARN_COMPLEX128] = kDLComplex,
    [TARN_BOOL] = DL_BOOL,         [TARN_FLOAT8E4M3FN] = DL_E4M3FN,
    [TARN_FLOAT8E5M2] = DL_E5M2,   [TARN_FLOAT8E4M3FNUZ] = DL_E4M3FNUZ,
    [TARN_FLOAT8E8M0] = DL_E8M0,   [TARN_FLOAT8E5M2FNUZ] = DL_E5M2FNUZ,
};

/* No lanes for a type that DLPack lacks, or stores otherwise. */
static DLDataType dlpack_type(tarn_dtype type) {
    bool is_signed =
        type == TARN_INT8 || type == TARN_INT16 || type == TARN_INT32 || type == TARN_INT64;
    if ((size_t)type >= Py_ARRAY_LENGTH(codes) || (codes[type] == kDLInt && !is_signed))
        return (DLDataType){0};
    return (DLDataType){codes[type], (uint8_t)(8 * tarn.dtype_size(type)), 1};
}

static tarn_dtype own_type(DLDataType given) {
    for (tarn_dtype type = 0; type < Py_ARRAY_LENGTH(codes); type++) {
        DLDataType t = dlpack_type(type);
        if (t.lanes && t.code == given.code && t.bits == given.bits && t.lanes == given.lanes)
            return type;
    }
    return TARN_UNDEFINED;
}

static bool is_dense(const DLTensor *t) {
    int64_t expected = 1;
    for (int a = t->ndim - 1; t->strides && a >= 0; expected *= t->shape[a--]) {
        if (t->shape[a] > 1 && t->strides[a] != expected)
            return false;
    }
    return true;
}

static void release(PyObject *capsule, const char *name) {
    DLManagedTensor *managed =
        PyCapsule_IsValid(capsule, name) ? PyCapsule_GetPointer(capsule, name) : NULL;
    if (managed && managed->deleter)
        managed->deleter(managed);
}

static void release_owned(PyObject *capsule) {
    release(capsule, OWNED);
}

/* A capsule that nobody has taken is still its maker's to release. */
static void release_fresh(PyObject *capsule) {
    release(capsule, FRESH);
}

PyObject *from_dlpack(PyObject *module, PyObject *capsule) {
    (void)module;
    DLManagedTensor *managed = PyCapsule_GetPointer(capsule, FRESH);
    if (!managed)
        return NULL;
    const DLTensor *t = &managed->dl_tensor;
    tarn_dtype type = own_type(t->dtype);
    bool on_gpu = t->device.device_type == kDLCUDA || t->device.device_type == kDLCUDAManaged;
    if (!on_gpu && t->device.device_type != kDLCPU && t->device.device_type != kDLCUDAHost)
        refuse("the tensor is in neither the CPU's memory nor CUDA's");
    else if (type == TARN_UNDEFINED)
        refuse("ONNX has no type for this tensor");
    if (PyErr_Occurred())
        return NULL;
    if (!is_dense(t))
        Py_RETURN_NONE;
    tarn_value *value;
    void *data = t->data ? (char *)t->data + t->byte_offset : NULL;
    if (!succeeded(tarn.tensor_wrap_on(on_gpu ? TARN_DEVICE_CUDA : TARN_DEVICE_CPU, type, t->shape,
                                       (size_t)t->ndim, data, &value)))
        return NULL;
    PyObject *owner = PyCapsule_New(managed, OWNED, release_owned);
    if (!owner) {
        tarn.value_free(value);
        return NULL;
    }
    PyCapsule_SetName(capsule, USED);
    PyObject *self = value_adopt(value, owner);
    Py_DECREF(owner);
    return self;
}

/* The taker may call this from any thread. */
static void delete_export(DLManagedTensor *managed) {
    if (Py_IsInitialized()) {
        PyGILState_STATE state = PyGILState_Ensure();
        Py_DECREF((PyObject *)managed->manager_ctx);
        PyGILState_Release(state);
    }
    free(managed);
}

PyObject *to_dlpack(PyObject *module, PyObject *object) {
    (void)module;
    tarn_value *value;
    if (!value_argument(object, &value))
        return NULL;
    DLDataType type = dlpack_type(tarn.value_dtype(value));
    if (tarn.value_kind(value) != TARN_TENSOR || !type.lanes)
        return PyErr_Format(PyExc_BufferError, "DLPack has no type for this value");
    DLManagedTensor *managed = malloc(sizeof *managed);
    if (!managed)
        return PyErr_NoMemory();
    *managed = (DLManagedTensor){{tarn.tensor_data(value),
                                  {tarn.tensor_device(value) ? kDLCUDA : kDLCPU},
                                  (int)tarn.tensor_rank(value),
                                  type,
                                  (int64_t *)tarn.tensor_dims(value)},
                                 Py_NewRef(object),
                                 delete_export};
    PyObject *capsule = PyCapsule_New(managed, FRESH, release_fresh);
    if (!capsule)
        delete_export(managed);
    return capsule;
}

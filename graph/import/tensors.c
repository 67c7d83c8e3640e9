#include "graph/import/tensors.h"

static tarn_status *allocate(tensor_reader *r, tensor *t) {
    return constants_allocate(&r->source->constants, tensor_bytes(t), &t->data);
}

static size_t stored_bytes(const tensor *t) {
    return (size_t)ceil_div(tensor_count(t) * dtype_bits(t->type), 8);
}

static tarn_status *from_bytes(tensor_reader *r, uint8_t *bytes, tensor *t) {
    int bits = dtype_bits(t->type);
    t->data = bytes;
    if (bits >= 8)
        return NULL;
    TRY(allocate(r, t));
    for (int64_t i = 0, count = tensor_count(t); i < count; i++) {
        /* An element of 6 bits may lie across two bytes. */
        int first = bytes[i * bits / 8], last = bytes[(i * bits + bits - 1) / 8];
        ((uint8_t *)t->data)[i] = (first | last << 8) >> (i * bits % 8) & ((1 << bits) - 1);
    }
    return NULL;
}

tarn_status *read_strings(region *r, const ProtobufCBinaryData *strings, tensor *t) {
    t->data = region_alloc(r, 1, tensor_bytes(t));
    if (!t->data)
        return cannot_allocate(tensor_bytes(t));
    for (int64_t i = 0; i < tensor_count(t); i++) {
        const char *text = region_text(r, (const char *)strings[i].data, strings[i].len);
        if (!text)
            return out_of_memory();
        ((tarn_string *)t->data)[i] = (tarn_string){text, strings[i].len};
    }
    return NULL;
}

typedef struct typed_field {
    const void *values;
    size_t count;
    size_t width;
} typed_field;

static typed_field field_for(const Onnx__TensorProto *p, tarn_dtype type) {
    switch (type) {
    case TARN_FLOAT32:
    case TARN_COMPLEX64:
        return (typed_field){p->float_data, p->n_float_data, sizeof(float)};
    case TARN_FLOAT64:
    case TARN_COMPLEX128:
        return (typed_field){p->double_data, p->n_double_data, sizeof(double)};
    case TARN_INT64:
        return (typed_field){p->int64_data, p->n_int64_data, sizeof(int64_t)};
    case TARN_UINT32:
    case TARN_UINT64:
        return (typed_field){p->uint64_data, p->n_uint64_data, sizeof(uint64_t)};
    case TARN_STRING:
        return (typed_field){p->string_data, p->n_string_data, sizeof(tarn_string)};
    default:
        return (typed_field){p->int32_data, p->n_int32_data, sizeof(int32_t)};
    }
}

/* Each value of a typed field holds, in its low bytes, what raw_data would, except that the 6-bit
 * floats are not packed there. */
static tarn_status *from_typed_field(tensor_reader *r, const Onnx__TensorProto *proto, tensor *t) {
    typed_field f = field_for(proto, t->type);
    size_t unit = (size_t)min_i64((int64_t)f.width, (int64_t)tarn_dtype_size(t->type));
    bool unpacked = dtype_in(t->type, TYPES_FLOAT6);
    size_t size = unpacked ? tensor_bytes(t) : stored_bytes(t);
    REQUIRE(f.count * unit == size, "holds %zu values; %s %s needs %zu", f.count,
            tarn_dtype_name(t->type), shape_format(&t->shape).text, size / unit);
    if (t->type == TARN_STRING)
        return read_strings(r->memory, proto->string_data, t);
    void *bytes;
    TRY(constants_allocate(&r->source->constants, size, &bytes));
    for (size_t i = 0; i < f.count; i++)
        memcpy((char *)bytes + i * unit, (const char *)f.values + i * f.width, unit);
    if (!unpacked)
        return from_bytes(r, bytes, t);
    for (size_t i = 0; i < f.count; i++)
        REQUIRE((uint32_t)proto->int32_data[i] < 64, "value %d does not fit in the 6 bits of %s",
                proto->int32_data[i], tarn_dtype_name(t->type));
    t->data = bytes;
    return NULL;
}

static tarn_status *read_contents(tensor_reader *r, const Onnx__TensorProto *proto, tensor *t) {
    bool external = proto->data_location == ONNX__TENSOR_PROTO__DATA_LOCATION__EXTERNAL;
    ProtobufCBinaryData raw =
        proto->has_raw_data ? decode_raw_data(proto) : (ProtobufCBinaryData){0};
    if (!external && !raw.len)
        return from_typed_field(r, proto, t);
    REQUIRE(t->type != TARN_STRING, "strings cannot be stored as raw or external data");
    void *bytes = raw.data;
    if (external)
        TRY(read_external_data(r->source, proto, stored_bytes(t), &bytes));
    else
        REQUIRE(raw.len == stored_bytes(t), "holds %zu bytes; %s %s needs %zu", raw.len,
                tarn_dtype_name(t->type), shape_format(&t->shape).text, stored_bytes(t));
    return from_bytes(r, bytes, t);
}

tarn_status *read_tensor(tensor_reader *r, const Onnx__TensorProto *proto, tensor *t) {
    REQUIRE(proto && proto->data_type, "has no element type");
    if (!dtype_in(proto->data_type, TYPES_ALL))
        return fail(TARN_UNSUPPORTED, "element type %d is unknown", proto->data_type);
    if (proto->segment)
        return fail(TARN_UNSUPPORTED, "tensors in segments are not supported");
    *t = (tensor){.type = (tarn_dtype)proto->data_type, .constancy = MODEL_CONSTANT};
    TRY(shape_from(proto->dims, proto->n_dims, &t->shape));
    r->bytes += stored_bytes(t);
    r->elements += (uint64_t)tensor_count(t);
    TRY(read_contents(r, proto, t));
    constants_hold(&r->source->constants, t);
    return NULL;
}

tarn_status *read_weight(tensor_reader *r, const Onnx__TensorProto *proto, tensor *t) {
    tarn_status *status = read_tensor(r, proto, t);
    /* The second is for a model that has no folder. */
    tarn_code code = tarn_status_code(status);
    if (!r->source->tolerates_absent_data ||
        (code != TARN_IO_ERROR && code != TARN_INVALID_ARGUMENT))
        return status;
    tarn_status_free(status);
    r->absent_bytes += stored_bytes(t);
    t->constancy = VARIABLE;
    return NULL;
}

/* Row `i` of the indices, which is one flat position or one coordinate for each axis. */
static tarn_status *sparse_position(const tensor *indices, int64_t i, const shape *dense,
                                    int64_t *position) {
    shape flat = {1, {shape_count(dense)}};
    const shape *s = indices->shape.rank == 1 ? &flat : dense;
    *position = 0;
    for (int a = 0; a < s->rank; a++) {
        int64_t index = tensor_integer(indices, i * s->rank + a);
        REQUIRE(index >= 0 && index < s->dims[a], "sparse index %" PRId64 " is outside shape %s",
                index, shape_format(dense).text);
        *position = *position * s->dims[a] + index;
    }
    return NULL;
}

tarn_status *read_sparse_tensor(tensor_reader *r, const Onnx__SparseTensorProto *proto, tensor *t) {
    REQUIRE(proto, "has no sparse tensor");
    tensor values, indices;
    TRY(status_prefix(read_tensor(r, proto->values, &values), "values"));
    TRY(status_prefix(read_tensor(r, proto->indices, &indices), "indices"));
    *t = (tensor){.type = values.type, .constancy = MODEL_CONSTANT};
    TRY(shape_from(proto->dims, proto->n_dims, &t->shape));
    int64_t count = tensor_count(&values);
    TRY(expect_type(&indices, "indices", TYPES_SIGNED));
    TRY(expect_shape(&indices, "indices",
                     &(shape){indices.shape.rank == 1 ? 1 : 2, {count, t->shape.rank}}));
    r->expanded_bytes += tensor_bytes(t);
    if (r->expanded_bytes > MAX_FOLDED_BYTES)
        return fail(TARN_LIMIT_EXCEEDED, "sparse tensors are past the limit of 1 GiB when dense");
    TRY(allocate(r, t));
    constants_hold(&r->source->constants, t);
    memset(t->data, 0, tensor_bytes(t));
    for (int64_t i = 0, position; i < count; i++) {
        TRY(sparse_position(&indices, i, &t->shape, &position));
        memcpy(tensor_at(t, position), tensor_at(&values, i), tarn_dtype_size(t->type));
    }
    return NULL;
}

/* Serialised values, as in ONNX's test data. */
#include "base/value.h"
#include "graph/import/tensors.h"

static tarn_status *from_tensor(region *r, const Onnx__TensorProto *proto, tarn_value **value) {
    tensor t;
    TRY(status_prefix(read_tensor(&(tensor_reader){.memory = r}, proto, &t), "the tensor"));
    return value_copy_tensor(&t, value);
}

static tarn_status *from_sequence(region *r, const Onnx__SequenceProto *proto, tarn_value **value) {
    if (proto->n_sparse_tensor_values || proto->n_sequence_values || proto->n_map_values ||
        proto->n_optional_values)
        return fail(TARN_UNSUPPORTED, "only sequences of tensors are supported");
    TRY(value_new_container(TARN_SEQUENCE, TARN_UNDEFINED, proto->n_tensor_values, value));
    tarn_value **items = (*value)->items;
    for (size_t i = 0; i < proto->n_tensor_values; i++) {
        TRY(from_tensor(r, proto->tensor_values[i], &items[i]));
        TRY(expect_same_type(&items[i]->tensor, "a later item", &items[0]->tensor));
        (*value)->tensor.type = items[i]->tensor.type;
    }
    return NULL;
}

static tarn_status *from_optional(region *r, const Onnx__OptionalProto *proto, tarn_value **value) {
    if (proto->sparse_tensor_value || proto->map_value || proto->optional_value)
        return fail(TARN_UNSUPPORTED, "only optional tensors and sequences are supported");
    bool full = proto->tensor_value || proto->sequence_value;
    TRY(value_new_container(TARN_OPTIONAL, TARN_UNDEFINED, full, value));
    if (!full)
        return NULL;
    tarn_value **item = (*value)->items;
    TRY(proto->tensor_value ? from_tensor(r, proto->tensor_value, item)
                            : from_sequence(r, proto->sequence_value, item));
    (*value)->tensor.type = (*item)->tensor.type;
    return NULL;
}

/* `*value` may be half built after an error. */
static tarn_status *decode(region *r, tarn_kind kind, const uint8_t *bytes, size_t size,
                           tarn_value **value) {
    void *proto;
    switch (kind) {
    case TARN_TENSOR:
        TRY(decode_message(&onnx__tensor_proto__descriptor, bytes, size, r, &proto));
        return from_tensor(r, proto, value);
    case TARN_SEQUENCE:
        TRY(decode_message(&onnx__sequence_proto__descriptor, bytes, size, r, &proto));
        return from_sequence(r, proto, value);
    case TARN_OPTIONAL:
        TRY(decode_message(&onnx__optional_proto__descriptor, bytes, size, r, &proto));
        return from_optional(r, proto, value);
    }
    return fail(TARN_INVALID_ARGUMENT, "%d is not a kind of value", (int)kind);
}

tarn_status *tarn_value_decode(tarn_kind kind, const void *bytes, size_t size, tarn_value **value) {
    if (!value || (size && !bytes))
        return fail(TARN_INVALID_ARGUMENT, "the bytes or the result pointer are NULL");
    region r = {0};
    tarn_value *result = NULL;
    tarn_status *status = decode(&r, kind, size ? bytes : "", size, &result);
    region_free(&r);
    if (status)
        tarn_value_free(result);
    else
        *value = result;
    return status;
}

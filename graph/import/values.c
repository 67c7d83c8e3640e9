/* Serialised values, as in ONNX's test data. */
#include "base/value.h"
#include "graph/import/tensors.h"

static tarn_status *from_tensor(tensor_reader *r, const Onnx__TensorProto *proto,
                                tarn_value **value) {
    tensor t;
    TRY(status_prefix(read_tensor(r, proto, &t), "the tensor"));
    return value_copy_tensor(&t, value);
}

static tarn_status *from_sequence(tensor_reader *r, const Onnx__SequenceProto *proto,
                                  tarn_value **value) {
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

static tarn_status *from_optional(tensor_reader *r, const Onnx__OptionalProto *proto,
                                  tarn_value **value) {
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
static tarn_status *decode(model_source *source, tarn_kind kind, file f, tarn_value **value) {
    static const ProtobufCMessageDescriptor *const types[] = {
        [TARN_TENSOR] = &onnx__tensor_proto__descriptor,
        [TARN_SEQUENCE] = &onnx__sequence_proto__descriptor,
        [TARN_OPTIONAL] = &onnx__optional_proto__descriptor};
    if ((unsigned)kind >= COUNT_OF(types))
        return fail(TARN_INVALID_ARGUMENT, "%d is not a kind of value", (int)kind);
    void *proto;
    TRY(outline_read(types[kind], &f, &source->constants, &source->outline));
    TRY(decode_outline(types[kind], &source->outline, &source->memory, &proto));
    tensor_reader r = {&source->memory, source};
    return kind == TARN_TENSOR     ? from_tensor(&r, proto, value)
           : kind == TARN_SEQUENCE ? from_sequence(&r, proto, value)
                                   : from_optional(&r, proto, value);
}

tarn_status *tarn_value_decode(tarn_kind kind, const void *bytes, size_t size, tarn_value **value) {
    if (!value || (size && !bytes))
        return fail(TARN_INVALID_ARGUMENT, "the bytes or the result pointer are NULL");
    model_source source;
    source_init(&source, true);
    tarn_value *result = NULL;
    tarn_status *status = decode(&source, kind, file_in_memory(bytes, size), &result);
    source_free(&source);
    if (status)
        tarn_value_free(result);
    else
        *value = result;
    return status;
}

/* ValueInfoProto to tarn_port. */
#include "graph/import/importer.h"

#define TYPE_CASE(name) ONNX__TYPE_PROTO__VALUE_##name##_TYPE
#define DIM_CASE(name) ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_##name

static tarn_status *import_dims(importer *im, const Onnx__TensorShapeProto *proto,
                                tarn_port *port) {
    int64_t *dims;
    const char **names;
    NEW(&im->model->memory, dims, proto->n_dim);
    NEW(&im->model->memory, names, proto->n_dim);
    for (size_t a = 0; a < proto->n_dim; a++) {
        const Onnx__TensorShapeProto__Dimension *d = proto->dim[a];
        dims[a] = d->value_case == DIM_CASE(VALUE) ? max_i64(d->dim_value, -1) : -1;
        TRY(import_text(im, d->value_case == DIM_CASE(PARAM) ? d->dim_param : "", &names[a]));
    }
    port->rank = (int32_t)proto->n_dim;
    port->dims = dims;
    port->dim_names = names;
    return NULL;
}

/* What has no counterpart here, such as a sparse tensor, is left with an undefined element type. */
tarn_status *import_type(importer *im, const Onnx__TypeProto *type, tarn_port *port) {
    port->rank = -1;
    if (type && type->value_case == TYPE_CASE(OPTIONAL)) {
        port->kind = TARN_OPTIONAL;
        type = type->optional_type->elem_type;
    }
    if (type && type->value_case == TYPE_CASE(SEQUENCE)) {
        *(port->kind == TARN_OPTIONAL ? &port->item_kind : &port->kind) = TARN_SEQUENCE;
        type = type->sequence_type->elem_type;
    }
    if (type && type->value_case == TYPE_CASE(MAP)) {
        tarn_kind *kind = port->kind == TARN_OPTIONAL ? &port->item_kind : &port->kind;
        *kind = *kind == TARN_SEQUENCE ? TARN_MAP_ROWS : TARN_MAP;
        if (dtype_in(type->map_type->key_type, TYPES_ALL))
            port->key_type = (tarn_dtype)type->map_type->key_type;
        type = type->map_type->value_type;
    }
    if (!type || type->value_case != TYPE_CASE(TENSOR))
        return NULL;
    const Onnx__TypeProto__Tensor *declared = type->tensor_type;
    if (dtype_in(declared->elem_type, TYPES_ALL))
        port->type = (tarn_dtype)declared->elem_type;
    else if (declared->elem_type)
        return fail(TARN_UNSUPPORTED, "\"%s\": element type %d is unknown", port->name,
                    declared->elem_type);
    return declared->shape && !port->key_type ? import_dims(im, declared->shape, port) : NULL;
}

tarn_status *import_port(importer *im, const Onnx__ValueInfoProto *proto, tarn_port **port) {
    NEW(&im->model->memory, *port, 1);
    TRY(import_text(im, proto->name, &(*port)->name));
    return import_type(im, proto->type, *port);
}

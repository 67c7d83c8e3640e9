/* protobuf-c with limits, and without its copy of the weights. */
#ifndef TARN_GRAPH_IMPORT_DECODE_H
#define TARN_GRAPH_IMPORT_DECODE_H

#include "graph/import/outline.h"

#include <onnx/onnx-data.pb-c.h>

/* Unpacks the outline of a message of this type into `r`. */
TARN_MUST_USE tarn_status *decode_outline(const ProtobufCMessageDescriptor *type, const outline *o,
                                          region *r, void **message);

/* For a tensor with has_raw_data. */
ProtobufCBinaryData decode_raw_data(const Onnx__TensorProto *proto);

/* For the doc_string of a model or its graph, or a value of its metadata_props. Takes NULL. */
ProtobufCBinaryData decode_free_text(const char *field);

/* protobuf-c gives NULL for an absent string. */
static inline const char *or_empty(const char *text) {
    return text ? text : "";
}

#endif

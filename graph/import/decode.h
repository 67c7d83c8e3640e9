/* protobuf-c with limits, and without its copy of the weights. */
#ifndef TARN_GRAPH_IMPORT_DECODE_H
#define TARN_GRAPH_IMPORT_DECODE_H

#include "base/memory.h"

#include <onnx/onnx-data.pb-c.h>

/* Unpacks into `r`. Comments and metadata are dropped, and each TensorProto's raw_data is left in
 * `bytes`, to be found with decode_raw_data. */
TARN_MUST_USE tarn_status *decode_message(const ProtobufCMessageDescriptor *type,
                                          const uint8_t *bytes, size_t size, region *r,
                                          void **message);

/* For a tensor with has_raw_data. */
ProtobufCBinaryData decode_raw_data(const Onnx__TensorProto *proto);

/* protobuf-c gives NULL for an absent string. */
static inline const char *or_empty(const char *text) {
    return text ? text : "";
}

/* Adds one to `*count`, unless that is past the limit on a model's nodes. */
TARN_MUST_USE tarn_status *count_node(size_t *count);

#endif

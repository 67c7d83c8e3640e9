/* TensorProto to tensor. */
#ifndef TARN_GRAPH_IMPORT_TENSORS_H
#define TARN_GRAPH_IMPORT_TENSORS_H

#include "base/map.h"
#include "graph/import/decode.h"
#include "graph/import/model.h"

typedef struct tensor_reader {
    region *memory; /* for the text of strings */
    model_source *source;
    size_t bytes; /* read so far */
    size_t absent_bytes;
    uint64_t elements;
    size_t expanded_bytes; /* of sparse tensors */
} tensor_reader;

/* The result is a MODEL_CONSTANT. The caller holds its data, which is in the source's store. */
TARN_MUST_USE tarn_status *read_tensor(tensor_reader *r, const Onnx__TensorProto *proto, tensor *t);

/* The same for an initializer or a Constant, whose external data may be absent. */
TARN_MUST_USE tarn_status *read_weight(tensor_reader *r, const Onnx__TensorProto *proto, tensor *t);

/* Gives the dense form. */
TARN_MUST_USE tarn_status *read_sparse_tensor(tensor_reader *r,
                                              const Onnx__SparseTensorProto *proto, tensor *t);

/* Allocates and fills the data of a string tensor that has its shape. */
TARN_MUST_USE tarn_status *read_strings(region *r, const ProtobufCBinaryData *strings, tensor *t);

/* Finds the `size` bytes of a tensor that lies in another file. */
TARN_MUST_USE tarn_status *read_external_data(model_source *source, const Onnx__TensorProto *proto,
                                              size_t size, void **bytes);

/* Closes the file that it read last. */
void close_external_data(model_source *source);

#endif

/* TensorProto to tensor. */
#ifndef TARN_GRAPH_IMPORT_TENSORS_H
#define TARN_GRAPH_IMPORT_TENSORS_H

#include "base/map.h"
#include "graph/import/decode.h"
#include "graph/model.h"

typedef struct tensor_reader {
    region *memory;             /* for whatever cannot stay where it is */
    const model_source *source; /* NULL refuses external data */
    list *files;                /* gains each file of external data */
    map open_files;             /* by resolved path */
    size_t bytes;               /* read so far */
    size_t expanded_bytes;      /* of sparse tensors */
} tensor_reader;

/* The result is a MODEL_CONSTANT. Raw data stays in place unless it is small or packed. */
TARN_MUST_USE tarn_status *read_tensor(tensor_reader *r, const Onnx__TensorProto *proto, tensor *t);

/* Gives the dense form. */
TARN_MUST_USE tarn_status *read_sparse_tensor(tensor_reader *r,
                                              const Onnx__SparseTensorProto *proto, tensor *t);

/* Allocates and fills the data of a string tensor that has its shape. */
TARN_MUST_USE tarn_status *read_strings(region *r, const ProtobufCBinaryData *strings, tensor *t);

/* Finds the `size` bytes of a tensor that lies in another file. */
TARN_MUST_USE tarn_status *read_external_data(tensor_reader *r, const Onnx__TensorProto *proto,
                                              size_t size, const uint8_t **bytes);

#endif

"""Seeds for the server's targets. echo.c names each input after its type's number."""

import gzip
import json
import struct

from onnx import helper

DATATYPES = [
    "FP32",
    "UINT8",
    "INT8",
    "UINT16",
    "INT16",
    "INT32",
    "INT64",
    "BYTES",
    "BOOL",
    "FP16",
    "FP64",
    "UINT32",
    "UINT64",
]
METHODS = [
    "ModelInfer",
    "ModelStreamInfer",
    "ServerReady",
    "ServerMetadata",
    "ModelReady",
    "ModelConfig",
    "ModelStatistics",
    "RepositoryIndex",
    "RepositoryModelLoad",
]
CONFIGS = [
    'name: "m" max_batch_size: 4 input [{ name: "x" data_type: TYPE_FP32 dims: [2, -1] '
    "reshape { shape: [-1] } }]",
    "output { name: 'x' dims: [-1, 0x3] "
    'label_filename: "a\\142" } # note\r\nversion_policy: < latest { num_versions: 2 } >',
    "version_policy { specific { versions: [1, 5] } } instance_group [{ "
    "count: 2 kind: KIND_GPU gpus: [0] }]",
    "dynamic_batching { preferred_batch_size: [2] "
    "max_queue_delay_microseconds: 5 default_queue_policy { timeout_action: DELAY } }",
    'optimization { graph { level: 1 } } parameters { key: "a" value: { '
    'string_value: "b" } } default_model_filename: "a/b"',
    'max_batch_size: 2 model_warmup { batch_size: 2 count: 2 inputs { key: "x" value { '
    "dims: 3 random_data: true } } }",
    'model_warmup { inputs { key: "x" value { data_type: TYPE_FP32 dims: [1, 1] '
    'input_data_file: "a" } } }',
]


def size_of_two(number):
    return 8 if number == 8 else 2 * helper.tensor_dtype_to_np_dtype(number).itemsize


def http_seeds(number, datatype):
    tensor = {"name": str(number), "datatype": datatype, "shape": [1, 2]}
    item = {"BYTES": "text", "BOOL": True}.get(datatype, 1)
    wanted = {
        "name": str(number),
        "parameters": {"binary_data": number % 2 == 0, "classification": number % 3},
    }
    request = {"id": "1", "inputs": [tensor | {"data": [[item, item]]}], "outputs": [wanted]}
    text = json.dumps(request | {"parameters": {"priority": 1, "timeout": 9}}).encode()
    yield "request", f"json_{number}", text
    yield "request", f"gzip_{number}", gzip.compress(text, mtime=0)
    request["inputs"] = [tensor | {"parameters": {"binary_data_size": size_of_two(number)}}]
    yield "request", f"binary_{number}", json.dumps(request).encode() + bytes(size_of_two(number))


def field(number, *parts):
    """Of under 128 bytes."""
    content = b"".join(parts)
    return bytes([number << 3 | 2, len(content)]) + content


def grpc_seeds(number, datatype):
    name = field(1, str(number).encode())
    tensor = name + field(2, datatype.encode()) + field(3, b"\1\2")
    wanted = field(
        6, name, field(2, field(1, b"classification"), field(2, bytes([16, number % 3])))
    )
    yield "grpc", f"raw_{number}", field(5, tensor) + wanted + field(7, bytes(size_of_two(number)))
    lists = [field(i, b"\1\0") for i in range(1, 6)] + [
        field(6, bytes(8)),
        field(7, bytes(16)),
        field(8, b"a") * 2,
    ]
    yield "grpc", f"typed_{number}", field(5, tensor, field(5, *lists)) + wanted


def frame(kind, flags, stream, payload=b""):
    return struct.pack(">I", len(payload))[1:] + struct.pack(">BBI", kind, flags, stream) + payload


def connection(method):
    fields = {
        ":method": "POST",
        ":scheme": "http",
        ":authority": "[::1]:8",
        ":path": f"/inference.GRPCInferenceService/{method}",
        "content-type": "application/grpc",
        "grpc-timeout": "9S",
        "grpc-encoding": "gzip",
    }
    block = b"".join(
        b"\0%c%b%c%b" % (len(k), k.encode(), len(v), v.encode()) for k, v in fields.items()
    )
    body = field(1, b"m") + field(3, b"")
    plain, packed = (
        struct.pack(">BI", i, len(m)) + m
        for i, m in enumerate([body, gzip.compress(body, mtime=0)])
    )
    first = frame(1, 4, 1, block) + frame(0, 1, 1, plain * (9 if "Stream" in method else 1))
    return (
        frame(4, 0, 0)
        + first
        + frame(1, 4, 3, block)
        + frame(0, 0, 3, packed)
        + frame(3, 0, 3, bytes(4))
    )


def server_seeds():
    """The target, a name and the bytes."""
    for number, datatype in enumerate(DATATYPES, 1):
        yield from http_seeds(number, datatype)
        yield from grpc_seeds(number, datatype)
    for method in METHODS:
        yield "grpc", method, connection(method)
    for index, text in enumerate(CONFIGS):
        yield "config", str(index), text.encode()

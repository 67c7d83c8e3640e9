"""What only gRPC has: typed contents, streams, deadlines, cancelling, and HTTP/2."""

import queue
import re
import signal
import socket
import struct
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from google.protobuf import descriptor_pb2
from google.protobuf.descriptor_pool import DescriptorPool
from grpckit import Channel, pb, question, refusal, values_of
from modelkit import ROOT, identity
from servekit import ARRAYS, FOREVER, HOST, publish, spinner, wait_for
from tritonclient.grpc import model_config_pb2

LISTS = {
    "BOOL": "bool",
    "INT64": "int64",
    "UINT64": "uint64",
    "FP32": "fp32",
    "FP64": "fp64",
    "BYTES": "bytes",
}
LISTS |= {f"{kind.upper()}{bits}": kind for kind in ("int", "uint") for bits in (8, 16, 32)}
OURS_AND_TRITONS = {
    "InferRequest": [pb.ModelInferRequest],
    "StreamReply": [pb.ModelStreamInferResponse],
    "ModelQuestion": [
        pb.ModelReadyRequest,
        pb.ModelMetadataRequest,
        pb.ModelConfigRequest,
        pb.ModelStatisticsRequest,
    ],
    "IndexQuestion": [pb.RepositoryIndexRequest],
    "LoadQuestion": [pb.RepositoryModelLoadRequest, pb.RepositoryModelUnloadRequest],
    "Live": [pb.ServerLiveResponse],
    "Ready": [pb.ServerReadyResponse, pb.ModelReadyResponse],
    "ServerMetadata": [pb.ServerMetadataResponse],
    "ModelMetadata": [pb.ModelMetadataResponse],
    "ConfigReply": [pb.ModelConfigResponse],
    "Index": [pb.RepositoryIndexResponse],
    "Statistics": [pb.ModelStatisticsResponse],
}


def test_our_messages_are_tritons(tmp_path):
    command = ["protoc-c", "--include_imports", f"-o{tmp_path}/set", "messages.proto"]
    subprocess.run(command, cwd=ROOT / "server" / "proto", check=True)
    pool = DescriptorPool()
    for file in descriptor_pb2.FileDescriptorSet.FromString((tmp_path / "set").read_bytes()).file:
        pool.Add(file)

    def compare(ours, theirs):
        # A configuration may hold any of Triton's fields.
        if theirs.file is model_config_pb2.DESCRIPTOR and ours.name != "Unread":
            assert set(ours.fields_by_name) == set(theirs.fields_by_name), ours.name
        for field in ours.fields:
            other = theirs.fields_by_name[field.name]
            assert (field.number, field.is_repeated) == (other.number, other.is_repeated), (
                field.full_name
            )
            assert field.type == other.type or (field.type, other.type) == (
                field.TYPE_BYTES,
                field.TYPE_STRING,
            )
            if field.enum_type:
                assert [(v.name, v.number) for v in field.enum_type.values] == [
                    (v.name, v.number) for v in other.enum_type.values
                ]
            if field.message_type:
                compare(field.message_type, other.message_type)

    for name, messages in OURS_AND_TRITONS.items():
        for message in messages:
            compare(pool.FindMessageTypeByName(f"pb.{name}"), message.DESCRIPTOR)


def typed(name, items, shape=None, field=None):
    contents = {f"{field or LISTS[name]}_contents": items}
    tensor = {"name": "x", "datatype": name, "shape": shape or [len(items)], "contents": contents}
    return pb.ModelInferRequest(model_name=name, inputs=[tensor])


def test_typed_contents(serve, models):
    for name, array in ARRAYS.items():
        publish(models, name, 1, identity(None, array.dtype))
    with serve() as server, Channel(server) as channel:
        for name in LISTS:
            items = ARRAYS[name].tolist()
            (got,) = channel.ModelInfer(typed(name, items)).raw_output_contents
            sized = b"".join(
                struct.pack("<I", len(item)) + item for item in items if name == "BYTES"
            )
            assert got == (sized or ARRAYS[name].tobytes()), name
            assert channel.ModelInfer(typed(name, [])).raw_output_contents == [b""]
        both = typed("FP32", [1])
        both.raw_input_contents.append(bytes(4))
        extra = question("add", [1])
        extra.raw_input_contents.append(b"")
        for message, words in [
            (typed("INT8", [128]), "not a valid INT8"),
            (typed("UINT16", [2**16]), "not a valid UINT16"),
            (typed("FP32", [1, 2], [3]), "has 2 items where the shape needs 3"),
            (typed("FP32", [1], field="fp64"), "fp32_contents has 0"),
            (typed("FP32", [1], [-1]), "not a size"),
            (typed("FP32", [1], [1] * 17), "more than 16"),
            (typed("FP16", [1], field="fp32"), "raw_input_contents"),
            (both, "both"),
            (extra, "2 items for 1 inputs"),
            (question("add", [1], timeout=-1), "timeout"),
        ]:
            code, details = refusal(channel.ModelInfer, message)
            assert code == "INVALID_ARGUMENT" and words in details


def test_codes(serve):
    with serve("--max-body-mb", 1, "--max-response-mb", 1) as server, Channel(server) as channel:
        assert refusal(channel.ModelInfer, question("add\0", [1]))[0] == "NOT_FOUND"
        assert refusal(channel.ModelInfer, question("a" * 300, [1]))[0] == "NOT_FOUND"
        assert refusal(channel.raw, "ModelInfer", b"\xff") == (
            "INVALID_ARGUMENT",
            "the message is not valid protobuf",
        )
        assert refusal(channel.raw, "TraceSetting", b"")[0] == "UNIMPLEMENTED"
        assert (
            refusal(channel.RepositoryModelLoad, pb.RepositoryModelLoadRequest())[0]
            == "PERMISSION_DENIED"
        )
        large = question("add", np.zeros(1 << 20))
        for compression in 0, 2:
            code, details = refusal(channel.ModelInfer, large, compression=compression)
            assert code == "RESOURCE_EXHAUSTED" and "limit of 1048576" in details
        assert (
            refusal(channel.ModelInfer, question("add", [1]), metadata=[("a", "b" * 40000)])[0]
            == "RESOURCE_EXHAUSTED"
        )
        assert channel.raw("/grpc.health.v1.Health/Check", b"") == b"\x08\x01"
        assert values_of(channel.ModelInfer(question("add", [1]))) == [2]
        assert server.metric('tarn_grpc_responses_total{code="5"}') == 2


def test_a_long_stream_keeps_its_order_and_outlives_errors(serve):
    requests = [
        question("add" if i % 7 else "absent", [i] * (1 + i % 3 * 2000), str(i))
        for i in range(1500)
    ]
    with serve("--max-queue", 4, "--max-batch", 4) as server, Channel(server) as channel:
        for i, (asked, reply) in enumerate(
            zip(requests, channel.ModelStreamInfer(iter(requests)), strict=True)
        ):
            assert reply.infer_response.id == asked.id
            if i % 7:
                assert values_of(reply.infer_response) == [i + 1] * asked.inputs[0].shape[0], (
                    reply.error_message
                )
            else:
                assert "no model" in reply.error_message
        assert list(channel.ModelStreamInfer(iter([]))) == []
        wait_for(lambda: server.metric("tarn_in_flight_bytes") == 0)


def test_deadlines_and_cancelling_reach_the_queue_and_the_run(serve, models):
    publish(models, "spin", 1, spinner())
    with serve() as server, Channel(server) as channel:
        running = channel.ModelInfer.future(question("spin", FOREVER))
        server.await_runs("spin")
        assert (
            refusal(channel.ModelInfer, question("add", [1]), timeout=0.1)[0] == "DEADLINE_EXCEEDED"
        )
        server.await_depth(0)
        waiting = channel.ModelInfer.future(question("add", [1]))
        stream = channel.ModelStreamInfer(iter([question("add", [1])] * 3))
        server.await_depth(4)
        assert waiting.cancel() and stream.cancel()
        server.await_depth(0)
        assert running.cancel()
        assert (
            refusal(channel.ModelInfer, question("spin", FOREVER), timeout=0.1)[0]
            == "DEADLINE_EXCEEDED"
        )
        assert values_of(channel.ModelInfer(question("add", [1]), timeout=20)) == [2]
        assert server.metric('nv_inference_exec_count{model="add",version="1"}') == 1


def test_an_open_stream_is_not_idle_but_ends_with_the_server(serve):
    requests = queue.Queue()
    with (
        serve("--idle-timeout-s", 1, "--max-batch", 2, "--batch-wait-us", 10**8) as server,
        Channel(server) as channel,
    ):
        replies = channel.ModelStreamInfer(iter(requests.get, None))
        with socket.create_connection((HOST, int(server.grpc_address.split(":")[1])), 10) as silent:
            while silent.recv(999):
                pass
        time.sleep(0.3)
        requests.put(question("add", [1]))
        server.await_depth(1)
        server.process.send_signal(signal.SIGTERM)
        assert values_of(next(replies).infer_response) == [2]
        assert refusal(next, replies) == ("UNAVAILABLE", "the server is stopping")
        assert server.process.wait(10) == 0
        requests.put(None)


def frame(kind, flags, stream, payload=b""):
    return struct.pack(">I", len(payload))[1:] + struct.pack(">BBI", kind, flags, stream) + payload


def raw_call(server, *frames):
    """Everything that comes back until the server hangs up."""
    fields = {
        ":method": "POST",
        ":scheme": "http",
        ":authority": "localhost",
        "content-type": "application/grpc",
    }
    fields = {":path": "/inference.GRPCInferenceService/ModelInfer"} | fields
    block = b"".join(
        b"\0%c%b%c%b" % (len(k), k.encode(), len(v), v.encode()) for k, v in fields.items()
    )
    with socket.create_connection((HOST, int(server.grpc_address.split(":")[1])), 20) as stream:
        stream.sendall(
            b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
            + frame(4, 0, 0)
            + frame(1, 4, 1, block)
            + b"".join(frames)
        )
        return b"".join(iter(lambda: stream.recv(9999), b""))


@pytest.mark.parametrize(
    ("flags", "payload", "logged"),
    [
        (1, b"", "ends before its message"),
        (1, b"\0\0\0\0\x09ab", "ends before its message"),
        (0, b"\7\0\0\0\0", "not those of one message"),
        (0, b"\0\0\0\0\x09ab", "ran out of time"),
    ],
)
def test_broken_and_stalled_calls_end(serve, flags, payload, logged):
    with serve("--idle-timeout-s", 1, "--request-timeout-ms", 200) as server:
        assert raw_call(server, frame(0, flags, 1, payload))
        assert logged in server.log.read_text()
        wait_for(lambda: server.metric("tarn_in_flight_bytes") == 0)


def test_it_is_off_unless_asked_for(serve):
    def ports(server):
        table = Path("/proc/net/tcp").read_text()
        held = subprocess.getoutput(f"ls -l /proc/{server.process.pid}/fd")
        listening = (row.split() for row in table.splitlines()[1:])
        return sum(
            row[3] == "0A" and row[9] in re.findall(r"socket:\[(\d+)", held) for row in listening
        )

    for flags, count in (
        ((), 1),
        (("--grpc-port", 0), 2),
        (("--grpc-port", 0, "--allow-grpc=False"), 1),
    ):
        with serve(*flags, grpc=False) as server:
            assert ports(server) == count

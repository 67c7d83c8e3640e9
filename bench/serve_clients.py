"""Clients that send one prepared request again and again."""

import json
import socket
import struct
import sys
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import grpc
from tritonclient.grpc.service_pb2 import ModelInferRequest

METHOD = "/inference.GRPCInferenceService/ModelInfer"


@dataclass
class Input:
    model: str
    tensor: dict[str, Any]
    values: bytes


class Client(ABC):
    transport: str

    @abstractmethod
    def __init__(self, address: tuple[str, int], given: Input) -> None: ...

    @abstractmethod
    def infer(self) -> None: ...

    @abstractmethod
    def close(self) -> None: ...


class Http(Client):
    transport = "http"

    def __init__(self, address: tuple[str, int], given: Input) -> None:
        tensor = given.tensor | {"parameters": {"binary_data_size": len(given.values)}}
        head = json.dumps({"inputs": [tensor], "parameters": {"binary_data_output": True}})
        self.request = (
            f"POST /v2/models/{given.model}/infer HTTP/1.1\r\nHost: {address[0]}\r\n"
            f"Inference-Header-Content-Length: {len(head)}\r\n"
            f"Content-Length: {len(head) + len(given.values)}\r\n\r\n{head}"
        ).encode() + given.values
        self.stream = socket.create_connection(address)
        self.stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.reader = self.stream.makefile("rb")

    def infer(self) -> None:
        self.stream.sendall(self.request)
        status, length = self.reader.readline(), 0
        while (line := self.reader.readline()).strip():
            if line.lower().startswith(b"content-length:"):
                length = int(line.split(b":")[1])
        body = self.reader.read(length)
        if b" 200 " not in status:
            sys.exit(f"the server answered {status!r}: {body!r}")

    def close(self) -> None:
        self.reader.close()
        self.stream.close()


def _message(given: Input) -> bytes:
    message = ModelInferRequest(
        model_name=given.model, inputs=[given.tensor], raw_input_contents=[given.values]
    )
    return bytes(message.SerializeToString())


class Grpc(Client):
    """As little of HTTP/2 as it takes, like the client above. A request must fit the windows."""

    transport = "grpc"
    DATA, HEADERS, RESET, SETTINGS, GO_AWAY, WINDOW_UPDATE = 0, 1, 3, 4, 7, 8
    END_STREAM, END_HEADERS = 1, 4
    FRAME_BYTES = 16384

    def __init__(self, address: tuple[str, int], given: Input) -> None:
        fields = {
            ":method": "POST",
            ":scheme": "http",
            ":authority": address[0],
            ":path": METHOD,
            "content-type": "application/grpc",
        }
        block = b"".join(
            b"\0%c%b%c%b" % (len(k), k.encode(), len(v), v.encode()) for k, v in fields.items()
        )
        message = _message(given)
        body = struct.pack(">BI", 0, len(message)) + message
        self.request = bytearray(self.frame(self.HEADERS, self.END_HEADERS, block))
        self.starts = [0]
        for at in range(0, len(body), self.FRAME_BYTES):
            self.starts.append(len(self.request))
            is_last = at + self.FRAME_BYTES >= len(body)
            self.request += self.frame(
                self.DATA, self.END_STREAM * is_last, body[at : at + self.FRAME_BYTES]
            )
        self.calls = 0
        self.stream = socket.create_connection(address)
        self.stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.reader = self.stream.makefile("rb")
        self.stream.sendall(
            b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
            + self.frame(self.SETTINGS, 0, b"")
            + self.frame(self.SETTINGS, 1, b"")  # acknowledges the server's
            + self.frame(self.WINDOW_UPDATE, 0, struct.pack(">I", 1 << 30))
        )

    @staticmethod
    def frame(kind: int, flags: int, payload: bytes) -> bytes:
        return struct.pack(">IBI", len(payload) << 8 | kind, flags, 0) + payload

    def infer(self) -> None:
        for start in self.starts:
            struct.pack_into(">I", self.request, start + 5, 2 * self.calls + 1)
        self.calls += 1
        self.stream.sendall(self.request)
        kind = flags = replied = 0
        while not (kind == self.HEADERS and flags & self.END_STREAM):
            size_and_kind, flags, _ = struct.unpack(">IBI", self.reader.read(9))
            kind, payload = size_and_kind & 0xFF, self.reader.read(size_and_kind >> 8)
            replied += len(payload) * (kind == self.DATA)
            if kind in (self.RESET, self.GO_AWAY):
                break
        if not replied:
            sys.exit("the call failed")

    def close(self) -> None:
        self.reader.close()
        self.stream.close()


class Grpcio(Client):
    """The library's own time counts too, and it shares the CPUs with the model."""

    transport = "grpc"

    def __init__(self, address: tuple[str, int], given: Input) -> None:
        self.request = _message(given)
        options = [("grpc.use_local_subchannel_pool", 1), ("grpc.enable_http_proxy", 0)]
        self.channel = grpc.insecure_channel(f"{address[0]}:{address[1]}", options)
        self.call = self.channel.unary_unary(METHOD)

    def infer(self) -> None:
        self.call(self.request)

    def close(self) -> None:
        self.channel.close()


CLIENTS: dict[str, type[Client]] = {"HTTP": Http, "gRPC": Grpc, "gRPC from grpcio": Grpcio}

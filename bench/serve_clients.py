"""Clients that send one prepared request again and again."""

import json
import socket
import sys
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import grpc
from tritonclient.grpc.service_pb2 import ModelInferRequest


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


class Grpc(Client):
    """grpcio's own time counts too."""

    transport = "grpc"

    def __init__(self, address: tuple[str, int], given: Input) -> None:
        message = ModelInferRequest(
            model_name=given.model, inputs=[given.tensor], raw_input_contents=[given.values]
        )
        self.request = message.SerializeToString()
        options = [("grpc.use_local_subchannel_pool", 1), ("grpc.enable_http_proxy", 0)]
        self.channel = grpc.insecure_channel(f"{address[0]}:{address[1]}", options)
        self.call = self.channel.unary_unary("/inference.GRPCInferenceService/ModelInfer")

    def infer(self) -> None:
        self.call(self.request)

    def close(self) -> None:
        self.channel.close()


CLIENTS: dict[str, type[Client]] = {"HTTP": Http, "gRPC": Grpc}

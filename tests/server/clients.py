"""NVIDIA's clients, in each of their ways to infer, behind one interface."""

import asyncio
import queue
from contextlib import suppress

import tritonclient.grpc as grpc
import tritonclient.grpc.aio as grpc_aio
import tritonclient.http as http
import tritonclient.http.aio as http_aio
from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message
from tritonclient.utils import InferenceServerException, np_to_triton_dtype


def plain(answer):
    """As HTTP gives it. Protobuf's JSON has its 64-bit numbers in strings, and lacks defaults."""
    if not isinstance(answer, Message):
        return answer
    found = MessageToDict(
        answer, preserving_proto_field_name=True, always_print_fields_with_no_presence=True
    )

    def with_numbers(value, key=None):
        if isinstance(value, dict):
            return {name: with_numbers(item, name) for name, item in value.items()}
        if isinstance(value, list):
            return [with_numbers(item, key) for item in value]
        is_text = key in ("version", "versions", "model_version", "id", "string_value")
        return (
            int(value)
            if isinstance(value, str) and not is_text and value.lstrip("-").isdigit()
            else value
        )

    return with_numbers(found.get("config", found.get("models", found)))


class Http:
    module = http

    def __init__(self, server, headers=None):
        self.headers = headers
        self.client = self.connect(server.address if self.module is http else server.grpc_address)

    def connect(self, address):
        return self.module.InferenceServerClient(address)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.wait(self.client.close())

    def wait(self, result):
        return result

    def ask(self, method, *arguments, **options):
        return plain(
            self.wait(getattr(self.client, method)(*arguments, headers=self.headers, **options))
        )

    def send(self, model, inputs, **options):
        return self.wait(self.client.infer(model, inputs, headers=self.headers, **options))

    def inputs(self, arrays):
        return [
            self.module.InferInput(
                name, list(x.shape), np_to_triton_dtype(x.dtype)
            ).set_data_from_numpy(x)
            for name, x in arrays.items()
        ]

    def infer(self, model, arrays, outputs=None, **options):
        """`outputs` maps names to numbers of classes."""
        wanted = outputs and [
            self.module.InferRequestedOutput(name, class_count=n) for name, n in outputs.items()
        ]
        return self.send(model, self.inputs(arrays), outputs=wanted, **options)

    def compression(self, name):
        if self.module is grpc:
            return {"compression_algorithm": name}
        return dict.fromkeys(
            ("request_compression_algorithm", "response_compression_algorithm"), name
        )


class HttpAsync(Http):
    def send(self, model, inputs, **options):
        return self.client.async_infer(model, inputs, headers=self.headers, **options).get_result()


class HttpAio(Http):
    aio = http_aio

    def connect(self, address):
        async def make():
            return self.aio.InferenceServerClient(address)

        self.loop = asyncio.new_event_loop()
        return self.wait(make())

    def __exit__(self, *_):
        super().__exit__()
        self.loop.close()

    def wait(self, result):
        return self.loop.run_until_complete(result)


class Grpc(Http):
    module = grpc


class GrpcAsync(Grpc):
    def send(self, model, inputs, **options):
        replies = queue.Queue()
        self.start(model, inputs, lambda result, error: replies.put((result, error)), **options)
        result, error = replies.get(timeout=60)
        if error:
            raise error
        return result

    def start(self, model, inputs, callback, **options):
        self.client.async_infer(model, inputs, callback, headers=self.headers, **options)


class GrpcStream(GrpcAsync):
    def start(self, model, inputs, callback, compression_algorithm=None, **options):
        self.client.start_stream(
            callback, headers=self.headers, compression_algorithm=compression_algorithm
        )
        # If the server has ended the stream already, the callback hears why.
        with suppress(InferenceServerException):
            self.client.async_stream_infer(model, inputs, **options)
        self.client.stop_stream()


class GrpcAio(HttpAio):
    module, aio = grpc, grpc_aio


class GrpcAioStream(GrpcAio):
    def send(self, model, inputs, compression_algorithm=None, **options):
        async def requests():
            yield {"model_name": model, "inputs": inputs, **options}

        async def replies():
            stream = self.client.stream_infer(
                requests(), headers=self.headers, compression_algorithm=compression_algorithm
            )
            return [reply async for reply in stream]

        ((result, error),) = self.wait(replies())
        if error:
            raise error
        return result


EVERY_CLIENT = [Http, HttpAsync, HttpAio, Grpc, GrpcAsync, GrpcStream, GrpcAio, GrpcAioStream]

"""Calls through grpcio itself, for what tritonclient cannot send."""

import grpc
import numpy as np
from tritonclient.grpc import service_pb2 as pb
from tritonclient.grpc import service_pb2_grpc


class Channel(service_pb2_grpc.GRPCInferenceServiceStub):
    """Each has a connection of its own."""

    def __init__(self, server, *options):
        own = (
            ("grpc.use_local_subchannel_pool", 1),
            ("grpc.enable_http_proxy", 0),
            ("grpc.max_receive_message_length", -1),
        )
        self.channel = grpc.insecure_channel(server.grpc_address, [*own, *options])
        super().__init__(self.channel)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.channel.close()

    def raw(self, path, data):
        return self.channel.unary_unary(
            path if "/" in path else f"/inference.GRPCInferenceService/{path}"
        )(data)


def question(model, values, name="", **parameters):
    x = np.float32(values)
    return pb.ModelInferRequest(
        model_name=model,
        id=name,
        inputs=[{"name": "x", "datatype": "FP32", "shape": x.shape}],
        raw_input_contents=[x.tobytes()],
        parameters={key: pb.InferParameter(int64_param=value) for key, value in parameters.items()},
    )


def values_of(reply):
    return np.frombuffer(reply.raw_output_contents[0], np.float32).tolist()


def refusal(call, *arguments, **options):
    """The code's name, and the message."""
    try:
        call(*arguments, **options)
    except grpc.RpcError as error:
        return error.code().name, error.details()
    raise AssertionError("the call succeeded")

"""A gRPC server that says what a test tells it to. test/clients uses the real sidecar."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import grpc

from kafka_sidecar import _api as api
from messages import describe, heartbeat

# Only a test that fails waits this long.
PATIENCE = 30


class FakeSidecar(grpc.GenericRpcHandler):
    def __init__(self):
        # Each stream and verdict that has come, and "end" for a stream that the client closed.
        self.seen = []
        self.start = None
        # For each stream, what it sends. A StatusCode breaks it, once a verdict has come.
        self.streams = []
        # For each unary call, its answer or the StatusCode with which it fails. Then all succeed.
        self.answers = []
        self._server = grpc.server(ThreadPoolExecutor(4), handlers=[self])
        self.address = f"127.0.0.1:{self._server.add_insecure_port('127.0.0.1:0')}"
        self._server.start()

    def close(self):
        self._server.stop(0).wait()

    def service(self, handler_call_details):
        name = handler_call_details.method.rpartition("/")[2]
        parse = getattr(api, f"{name}Request").FromString
        if name == "Consume":
            serialize = api.ConsumeResponse.SerializeToString
            return grpc.stream_stream_rpc_method_handler(self._consume, parse, serialize)
        return grpc.unary_unary_rpc_method_handler(partial(self._call, name), parse)

    def _consume(self, requests, context):
        self.start = next(requests).start
        self.seen.append("stream")
        yield heartbeat()
        for response in self.streams.pop(0) if self.streams else ():
            if isinstance(response, grpc.StatusCode):
                self.seen.append(describe(next(requests)))
                context.abort(response, "not now")
            yield response
        for request in requests:
            self.seen.append(describe(request))
        self.seen.append("end")

    def _call(self, name, request, context):
        self.seen.append(" ".join([name, *getattr(request, "ack_ids", ())]))
        answer = self.answers.pop(0) if self.answers else api.AckResponse()
        if isinstance(answer, grpc.StatusCode):
            context.abort(answer, "not now")
        return answer.SerializeToString()

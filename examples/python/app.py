"""Takes orders from the sidecar's gRPC stream: python app.py [ADDRESS]."""

import json
import signal
import sys
import time
from collections.abc import Callable, Iterable
from types import FrameType

import grpc

from kafkasidecar.v1.consumer_pb2 import AckRequest, NackRequest, ReceiveRequest, Record
from kafkasidecar.v1.consumer_pb2_grpc import ConsumerServiceStub


def handle(record: Record) -> None:
    """The app's own work. It must be safe to repeat for one record id."""
    json.loads(record.value)
    print("handling", record.id, flush=True)
    time.sleep(0.1)  # Stands for a call to a database.


class Consumer:
    def __init__(self) -> None:
        self.stopping: bool = False
        self.close_stream: Callable[[], object] = lambda: None

    def stop(self, _signal: int, _frame: FrameType | None) -> None:
        """Ends the stream. The record in hand still gets its verdict."""
        self.stopping = True
        self.close_stream()

    def run(self, address: str) -> None:
        while not self.stopping:
            try:
                with grpc.insecure_channel(address) as channel:
                    self.receive(ConsumerServiceStub(channel))
            except grpc.RpcError as error:
                if not self.stopping:
                    print("reconnecting:", error.details(), file=sys.stderr)
                    time.sleep(1)

    def receive(self, client: ConsumerServiceStub) -> None:
        stream = client.Receive(ReceiveRequest())
        self.close_stream = stream.cancel
        for message in stream:
            self.work(client, message.batch.records)
            if self.stopping:
                return

    def work(self, client: ConsumerServiceStub, records: Iterable[Record]) -> None:
        for record in records:
            if self.stopping:
                return
            try:
                handle(record)
            except Exception as error:  # noqa: BLE001 - any failure is a Nack.
                client.Nack(NackRequest(ack_ids=[record.ack_id], reason=repr(error)))
                return  # The rest of the batch comes again, behind this record.
            client.Ack(AckRequest(ack_ids=[record.ack_id]))


if __name__ == "__main__":
    consumer = Consumer()
    signal.signal(signal.SIGTERM, consumer.stop)
    signal.signal(signal.SIGINT, consumer.stop)
    consumer.run(sys.argv[1] if len(sys.argv) > 1 else "127.0.0.1:7070")

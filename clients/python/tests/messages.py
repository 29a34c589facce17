"""Builds the sidecar's messages, and describes the client's.

The batch "a" holds the records "a0", "a1" and so on, which are numbered by offset.
"""

from kafka_sidecar import _api as api


def heartbeat(*, open_batches=4, ack_deadline=30):
    return api.ConsumeResponse(
        heartbeat={"max_open_batches": open_batches, "ack_deadline": {"seconds": ack_deadline}}
    )


def batch(name, offsets, *, partition=0, follows=False, lane="live", **fields):
    records = [api.Record(ack_id=f"{name}{at}", offset=at, **fields) for at in offsets]
    return api.ConsumeResponse(
        batch=api.Batch(
            topic="orders",
            partition=partition,
            ack_id=name,
            records=records,
            lane=lane,
            follows=follows,
        )
    )


def notice(kind, partition=0, **fields):
    partitions = [{"topic": "orders", "partition": partition}]
    return api.ConsumeResponse(**{kind: {"partitions": partitions, **fields}})


def result(verdict_id=0, *, code=None, not_accepted=(), cause=None):
    return api.ConsumeResponse(
        result=api.VerdictResult(
            verdict_id=verdict_id,
            error_code=code.value[0] if code else 0,
            error_message="not this way" if code else "",
            not_accepted=[{"ack_id": ack_id, "cause": cause} for ack_id in not_accepted],
        )
    )


def parts(request):
    """Returns a request's kind, and its message of that kind."""
    kind = request.WhichOneof("message")
    return kind, getattr(request, kind)


def describe(request):
    """Returns a verdict as "ack a0 a1"."""
    kind, verdict = parts(request)
    return " ".join([kind, *verdict.ack_ids])

from datetime import timedelta

import pytest

from kafka_sidecar import Reject, Retry, Unavailable
from kafka_sidecar import _api as api
from kafka_sidecar._core import verdicts
from kafka_sidecar._core.job import Span
from messages import batch, describe


def request_for(error):
    return verdicts.for_failure(Span(batch("a", [0]).batch, 0, 1), error).request()


class Throttled(Retry):
    def __init__(self):
        """Leaves out the call to Retry's constructor."""


@pytest.mark.parametrize(
    ("error", "fields"),
    [
        (KeyError("item"), {"reason": "KeyError: 'item'"}),
        (Retry("busy"), {"reason": "busy"}),
        (Retry(after=0), {"delay": {}}),
        (Retry(after=-1), {"delay": {}}),
        (Retry(after=1.5), {"delay": {"seconds": 1, "nanos": 500_000_000}}),
        (Retry(after=timedelta(days=7)), {"delay": {"seconds": 86_400}}),
        (Retry(after=float("inf")), {"delay": {"seconds": 86_400}}),
        (Throttled(), {}),
        (Unavailable("down"), {"reason": "down", "unavailable": True}),
        (Unavailable(after=2), {"delay": {"seconds": 2}, "unavailable": True}),
    ],
)
def test_an_exception_becomes_a_nack(error, fields):
    assert request_for(error).nack == api.NackRequest(ack_ids=["a"], **fields)


def test_a_reason_is_cut_to_valid_utf8():
    reason = request_for(Reject("\udcff" + "é" * 1000)).reject.reason
    assert reason == "?" + "é" * 511


def test_a_decoding_error_keeps_the_payload_out_of_the_reason():
    error = UnicodeDecodeError("utf-8", b"\xff secret", 0, 1, "invalid start byte")
    reason = request_for(error).nack.reason
    assert "invalid start byte" in reason
    assert "secret" not in reason


def test_no_call_has_more_headers_than_the_sidecar_takes():
    counts = [300_000, 300_000, 400_001]
    outputs = {
        index: [api.OutputRecord(headers=[api.Header()] * count)]
        for index, count in enumerate(counts)
    }
    span = Span(batch("a", range(3)).batch, 0, 3)
    assert [describe(verdict.request()) for verdict in verdicts.for_successes(span, outputs)] == [
        "ack_and_publish a0",
        "ack_and_publish a1",
        "nack a2",
    ]


def test_outputs_are_split_over_calls_and_too_large_ones_fail_their_record():
    mebibytes = [3, 3, 3, 9, 1]
    outputs = {
        index: [api.OutputRecord(value=bytes(size << 20))] for index, size in enumerate(mebibytes)
    }
    span = Span(batch("a", range(5)).batch, 0, 5)
    assert [describe(verdict.request()) for verdict in verdicts.for_successes(span, outputs)] == [
        "ack_and_publish a0 a1",
        "ack_and_publish a2",
        "nack a3",
        "ack_and_publish a4",
    ]

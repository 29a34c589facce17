import pickle
from datetime import datetime, timezone

import pytest

from kafka_sidecar import Header, Output, Record, Schema
from kafka_sidecar._core.job import Job, Span
from kafka_sidecar._output import output_message
from kafka_sidecar.testing import make_record
from messages import batch


def test_every_field_is_read_back_also_after_pickling():
    fields = {
        "value": b"\x00\xff",
        "key": b"k",
        "headers": [Header("a", b"1"), Header("\udcff", None), Header("a", b"")],
        "topic": "orders",
        "partition": 3,
        "offset": 2**40,
        "id": "abc",
        "attempt": 2,
        "timestamp": datetime(2024, 2, 29, 1, 2, 3, 4000, timezone.utc),
        "traceparent": "00-1-2-01",
        "value_schema": Schema(7, "AVRO", "shop.Order"),
        "key_schema": Schema(0, "JSON", guid="g"),
        "decode_error": "no such schema",
        "redriven": True,
        "replayed": True,
    }
    assert set(fields) == {name for name, it in vars(Record).items() if isinstance(it, property)}
    record = pickle.loads(pickle.dumps(make_record(**fields)))
    assert {name: getattr(record, name) for name in fields} == fields
    assert (record.header("a"), record.header("b")) == (b"", None)


@pytest.mark.parametrize("data", [None, b""])
def test_null_differs_from_empty(data):
    record = make_record(data, key=data)
    assert (record.key, record.value) == (data, data)
    output = output_message(Output("t", data, key=data))
    assert output.HasField("key") == output.HasField("value") == (data is not None)


def test_json():
    assert make_record(json={"item": "théière"}).json() == {"item": "théière"}
    assert make_record(json=None).json() is None
    with pytest.raises(ValueError, match="tombstone"):
        make_record().json()


def test_repr_has_no_payload():
    record = make_record("secret", key="secret", offset=7)
    assert repr(record) == "<Record test/0 offset 7 attempt 1>"


def test_partition_zero_differs_from_none():
    assert output_message(Output("t", b"", partition=0)).HasField("partition")
    assert not output_message(Output("t", b"")).HasField("partition")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "either a value"),
        ({"value": b"", "json": 1}, "either a value"),
        ({"value": 5}, "the value must be bytes, str or None, not int"),
        ({"value": b"", "key": 5}, "the key must be"),
        ({"value": b"", "headers": {"count": 5}}, "the header's value must be"),
        ({"json": float("nan")}, "not JSON compliant"),
    ],
)
def test_a_wrong_output_is_refused_in_the_handler(arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Output("t", **arguments)


def test_outputs_carry_on_the_trace_unless_they_have_their_own():
    headers = [{"key": "traceparent", "value": b"parent"}, {"key": "tracestate", "value": b"s"}]
    job = Job(Span(batch("a", [0], headers=headers).batch, 0, 1))
    job.run(lambda _: [Output("t", b""), Output("t", b"", headers={"traceparent": "own"})])
    values = [[header.value for header in output.headers] for output in job.outputs[0]]
    assert values == [[b"parent", b"s"], [b"own"]]

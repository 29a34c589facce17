import re

import pytest

from kafka_sidecar import SidecarError
from kafka_sidecar._endpoint import Endpoint
from kafka_sidecar._session import _FATAL


def endpoint(address=None, subscription=None, token_file=None):
    return Endpoint(address, subscription, token_file, None)


def test_an_option_beats_a_variable_which_beats_the_default(monkeypatch):
    assert endpoint().address == "127.0.0.1:7070"
    monkeypatch.setenv("KAFKA_SIDECAR_ADDRESS", " [::1]:1\n")
    monkeypatch.setenv("KAFKA_SIDECAR_SUBSCRIPTION", "refunds")
    assert (endpoint().address, endpoint().subscription) == ("[::1]:1", "refunds")
    given = endpoint("unix:/run/grpc", "orders")
    assert (given.address, given.subscription) == ("unix:/run/grpc", "orders")


@pytest.mark.parametrize(
    "address", ["localhost", "7070", "http://localhost:7070", "localhost:70700", "unix:"]
)
def test_a_wrong_address_is_refused(address):
    with pytest.raises(ValueError, match="neither HOST:PORT nor unix:PATH"):
        endpoint(address)


@pytest.mark.parametrize(
    "content", [b"s3", b"s3\n", b"\xef\xbb\xbfs3\r\n", b"\n  s3 \nolder\n", b"s3\rolder\r"]
)
def test_the_token_is_the_first_line_however_it_was_saved(tmp_path, content):
    (path := tmp_path / "token").write_bytes(content)
    assert endpoint(token_file=path).metadata() == (("authorization", "Bearer s3"),)


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (None, "cannot be read: No such file"),
        (b" \n", "is empty"),
        ("s3cret".encode("utf-16"), "has more than printable ASCII"),
    ],
)
def test_a_wrong_token_file_is_named(tmp_path, content, problem):
    path = tmp_path / "token"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(SidecarError, match=re.escape(f"{path} {problem}")):
        endpoint(token_file=path).metadata()


def test_a_wrong_token_file_is_fatal_only_at_the_start(tmp_path):
    path = tmp_path / "token"
    same = endpoint(token_file=path)

    def is_fatal():
        with pytest.raises(SidecarError, match="the token file") as raised:
            same.metadata()
        return raised.value.code in _FATAL

    assert is_fatal()
    path.write_text("s3")
    same.metadata()
    path.write_text("")
    assert not is_fatal()
    path.unlink()
    assert not is_fatal()

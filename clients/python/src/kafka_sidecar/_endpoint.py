"""Where the sidecar is, and how to get in."""

import os
import re
from pathlib import Path
from urllib.parse import quote

import grpc

from ._errors import SidecarError

DEFAULT_ADDRESS = "127.0.0.1:7070"

_CHANNEL_OPTIONS = [
    ("grpc.enable_http_proxy", 0),
    ("grpc.enable_retries", 0),
    # Otherwise a new channel inherits the back-off of others to the same address.
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
    ("grpc.keepalive_time_ms", 30_000),
    ("grpc.keepalive_timeout_ms", 60_000),
    ("grpc.http2.max_pings_without_data", 0),
]


class Endpoint:
    """The options that a consumer and a publisher share, with the environment as the default."""

    def __init__(
        self,
        address: str | None,
        subscription: str | None,
        token_file: str | os.PathLike[str] | None,
        credentials: grpc.ChannelCredentials | None,
    ) -> None:
        self.address = address or _variable("KAFKA_SIDECAR_ADDRESS") or DEFAULT_ADDRESS
        self.subscription = subscription or _variable("KAFKA_SIDECAR_SUBSCRIPTION")
        self._target = _target(self.address)
        self._token_file = token_file or _variable("KAFKA_SIDECAR_TOKEN_FILE")
        self._had_token = False
        self._credentials = credentials

    def open_channel(self, max_message_bytes: int) -> grpc.Channel:
        options = [*_CHANNEL_OPTIONS, ("grpc.max_receive_message_length", max_message_bytes)]
        if self._credentials is None:
            return grpc.insecure_channel(self._target, options)
        return grpc.secure_channel(self._target, self._credentials, options)

    def metadata(self) -> tuple[tuple[str, str], ...]:
        """Returns a call's metadata. It reads the token each time, since tokens are rotated."""
        if not self._token_file:
            return ()
        try:
            text = Path(self._token_file).read_text(encoding="utf-8-sig", errors="replace")
        except OSError as error:
            raise self._bad_token(f"cannot be read: {error.strerror}") from None
        token = text.strip().partition("\n")[0].strip()
        if not token:
            raise self._bad_token("is empty: put a token of the sidecar's --api-token-file in it")
        if not (token.isascii() and token.isprintable()):
            raise self._bad_token("has more than printable ASCII: save the token as plain text")
        self._had_token = True
        return (("authorization", f"Bearer {token}"),)

    def _bad_token(self, problem: str) -> SidecarError:
        # A file that has had a token is probably being rewritten, so waiting can mend it.
        code = grpc.StatusCode.UNAVAILABLE if self._had_token else grpc.StatusCode.UNAUTHENTICATED
        return SidecarError(f"the token file {self._token_file} {problem}", code)


def sidecar_error(error: grpc.RpcError) -> SidecarError:
    return SidecarError(error.details() or error.code().name, error.code())


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip()


def _target(address: str) -> str:
    """Returns the address as the URI that gRPC takes."""
    if re.fullmatch(r"unix:.+", address):
        return "unix:" + quote(address.removeprefix("unix:"))
    match = re.fullmatch(r"(?:[\w.-]+|\[[^\]]+\]):([0-9]{1,5})", address)
    if match and 0 < int(match[1]) < 65536:
        return "dns:///" + quote(address, safe=":[]")
    raise ValueError(
        f"the sidecar's address {address!r} is neither HOST:PORT nor unix:PATH: "
        f"give that of its --grpc-listen, such as {DEFAULT_ADDRESS}"
    )

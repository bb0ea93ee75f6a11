"""`s3://` through boto3, with its settings for credentials, region and endpoint."""

import os
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import Any

import boto3
import botocore
from botocore import exceptions
from botocore.config import Config

from skyjoin.io.storage import addresses
from skyjoin.io.storage.contract import CHANGED, Entry

_ATTEMPTS = 6
_CONNECTIONS = 32
# boto3 repeats a request that fails, but not one whose answer breaks off.
_BROKEN_OFF = (exceptions.IncompleteReadError, exceptions.ResponseStreamingError, exceptions.ReadTimeoutError)
_MAKING_A_CLIENT = threading.Lock()


class _Object:
    def __init__(self, uri: str) -> None:
        self._uri, self._place = uri, _place_of(uri)
        self._size_bytes: int | None = None
        if (version := addresses.version_of(uri)) and version.tag:
            self._place["IfMatch"], self._size_bytes = version.tag, version.size_bytes

    def size_bytes(self) -> int:
        if self._size_bytes is None:
            with _client(self._uri) as client:
                answer = client.head_object(**self._place)
            self._keep_to(answer, answer["ContentLength"])
        assert self._size_bytes is not None
        return self._size_bytes

    def fetch(self, start: int, stop: int) -> bytes:
        with _client(self._uri) as client:
            for attempt in count(1):
                try:
                    answer = client.get_object(**self._place, Range=f"bytes={start}-{stop - 1}")
                except exceptions.ClientError as error:
                    if _status_of(error) == 416:
                        break
                    raise
                self._keep_to(answer, int(answer.get("ContentRange", "0").rpartition("/")[2]))
                try:
                    return bytes(answer["Body"].read())
                except _BROKEN_OFF:
                    if attempt == _ATTEMPTS:
                        raise
                    time.sleep(0.05 * 2**attempt)
        return b""

    def _keep_to(self, answer: dict[str, Any], size_bytes: int) -> None:
        """While it is open, all its ranges are of one version."""
        self._place["IfMatch"], self._size_bytes = answer["ETag"], size_bytes


class S3:
    def files_under(self, uri: str) -> list[Entry]:
        uri = uri.rstrip("/")
        place = _place_of(uri)
        with _client(uri) as client:
            try:
                # A user may be allowed to read an object, and not to list its bucket.
                if place["Key"]:
                    found = client.head_object(**place)
                    return [_entry(uri, found["ContentLength"], found)]
            except exceptions.ClientError as error:
                # This answer has no words. Those of the listing name the cause.
                if _status_of(error) not in (400, 403, 404):
                    raise
            key = place.pop("Key")
            prefix = key and f"{key}/"
            pages = client.get_paginator("list_objects_v2").paginate(**place, Prefix=prefix)
            try:
                return [
                    _entry(f"{uri}/{found['Key'].removeprefix(prefix)}", found["Size"], found)
                    for page in pages
                    for found in page.get("Contents", ())
                    if not found["Key"].endswith("/")
                ]
            except client.exceptions.NoSuchBucket:
                return []

    def ranges(self, uri: str) -> _Object:
        return _Object(uri)

    def stream(self, uri: str) -> None:
        return None

    def put(self, source: Path, uri: str) -> None:
        with _client(uri) as client:
            place = _place_of(uri)
            client.upload_file(str(source), place.pop("Bucket"), place.pop("Key"), ExtraArgs=place)

    def remove(self, uris: Sequence[str]) -> None:
        for uri in uris:
            with _client(uri) as client:
                client.delete_object(**_place_of(uri))


def environment() -> dict[str, str]:
    """The variables with which another machine finds the same S3. They hold no credential."""
    with _client("s3://") as client:
        endpoint, region = client.meta.endpoint_url, client.meta.region_name
    found = {"AWS_DEFAULT_REGION": region} if region and region != "aws-global" else {}
    return found if endpoint.endswith(".amazonaws.com") else found | {"AWS_ENDPOINT_URL": endpoint}


def _place_of(uri: str) -> dict[str, str]:
    """The arguments that name an object, and say who pays for it."""
    authority, _, key = addresses.unpinned(uri).partition("://")[2].partition("/")
    place = {"Bucket": authority.rpartition("@")[2], "Key": key}
    if addresses.label_of(uri) == addresses.REQUESTER_PAYS:
        place["RequestPayer"] = "requester"
    return place


def _entry(uri: str, size_bytes: int, found: dict[str, Any]) -> Entry:
    modified_ns = int(round(found["LastModified"].timestamp(), 3) * 1000) * 10**6
    return Entry(uri, size_bytes, modified_ns, found.get("ETag", ""))


def _status_of(error: Any) -> int:
    return int(error.response["ResponseMetadata"]["HTTPStatusCode"])


@contextmanager
def _client(uri: str) -> Iterator[Any]:
    """Its errors are those of any other file."""
    is_unsigned, uri = addresses.label_of(uri) == addresses.UNSIGNED, addresses.printable(uri)
    try:
        settings = frozenset((name, os.environ[name]) for name in os.environ if name.startswith("AWS_"))
        with _MAKING_A_CLIENT:
            client = _client_of(os.getpid(), settings, is_unsigned)
        yield client
    except exceptions.ClientError as error:
        status, said = _status_of(error), error.response["Error"]
        reason = CHANGED if status == 412 else str(said.get("Message", "")).rstrip(".")
        kind = {403: PermissionError, 404: FileNotFoundError}.get(status, OSError)
        raise kind(f"{uri}: {reason} ({said.get('Code')})") from error
    except (boto3.exceptions.Boto3Error, exceptions.BotoCoreError) as error:
        raise OSError(f"{uri}: {error}") from error


@lru_cache(maxsize=2)
def _client_of(process_id: int, settings: frozenset[tuple[str, str]], is_unsigned: bool) -> Any:
    """A forked worker must not share its parent's connections."""
    session = boto3.Session()
    # This mode retries throttling, timeouts, lost connections and 500, 502, 503 and 504, with backoff.
    retries = {"mode": "standard", "total_max_attempts": int(os.environ.get("AWS_MAX_ATTEMPTS", _ATTEMPTS))}
    # With no credentials, public buckets can still be read.
    signature = botocore.UNSIGNED if is_unsigned or not session.get_credentials() else None
    config = Config(retries=retries, max_pool_connections=_CONNECTIONS, signature_version=signature)
    return session.client("s3", config=config)

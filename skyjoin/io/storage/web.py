"""`http://` and `https://`: files by ranges, or whole from a server that has none. They are only read."""

import gzip
import os
import random
import re
import tempfile
import time
import weakref
import zlib
from collections.abc import Callable, Iterator, Sequence
from email.utils import parsedate_to_datetime
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import IO, Any, NamedTuple, TypeVar
from urllib.parse import unquote_to_bytes, urlsplit

import requests
import urllib3
from requests.adapters import HTTPAdapter

from skyjoin.io.storage import addresses
from skyjoin.io.storage.addresses import Version
from skyjoin.io.storage.contract import CHANGED, Entry, WebPageError
from skyjoin.version import __version__

Value = TypeVar("Value")
_ATTEMPTS = 6
_CONNECTIONS = 64
_CONNECT_AND_READ_LIMITS_S = (20, 120)
_LONGEST_WAIT_S = 60
_CHUNK_BYTES = 1 << 20
_HEAD_BYTES = 1 << 16
# Enough for the footer of most Parquet files.
_TAIL_BYTES = 1 << 14
_PROXY_VARIABLES = ("http_proxy", "https_proxy", "all_proxy", "no_proxy")
_VARIABLES = (*_PROXY_VARIABLES, *map(str.upper, _PROXY_VARIABLES), "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
_CONTENT_RANGE = re.compile(r"bytes (\d+)-(\d+)/(\d+)")
_WEB_PAGE = re.compile(
    rb"(?is)(\xef\xbb\xbf)?\s*(<\?xml[^>]*>\s*)?(?><!--.*?-->\s*)*"
    rb"<(!doctype\s+html|html|head|body|title|h1|error)[\s>]"
)
_DELIMITED_NAME = re.compile(r"(?i)\.(csv|tsv|tab|txt|dat)(\.\w+)?$")


class _PassingError(OSError):
    """Another attempt may succeed."""

    def __init__(self, reason: str, wait_s: float = 0) -> None:
        super().__init__(reason)
        self.wait_s = wait_s


class Probe(NamedTuple):
    """What one request tells of a file."""

    entry: Entry
    has_ranges: bool
    start: int
    content: bytes
    """The file's bytes from `start`."""


class _WebFile:
    """Every answer must be of one version: the pinned one, or else the first that was seen."""

    def __init__(self, uri: str) -> None:
        self._uri, self._version = uri, addresses.version_of(uri)
        self._copy: IO[bytes] | None = None
        """Of a file that is not pinned, from a server that sends no ranges."""

    def size_bytes(self) -> int:
        return self._known_version().size_bytes

    def fetch(self, start: int, stop: int) -> bytes:
        version = self._known_version()
        stop = min(stop, version.size_bytes)
        if self._copy:
            return os.pread(self._copy.fileno(), max(stop - start, 0), start)

        def take(answer: requests.Response) -> bytes:
            first, _, size_bytes = _range_of(answer)
            if size_bytes != version.size_bytes or _tag_of(answer) != version.tag:
                _refuse_a_page(self._uri, answer, _read(answer, _HEAD_BYTES) if first == 0 else b"")
                raise OSError(CHANGED)
            if first > start:
                raise OSError("the server sent another range than was asked for")
            # A cache that does not yet hold the file may send all of it.
            for skipped in range(first, start, _CHUNK_BYTES):
                _read(answer, min(_CHUNK_BYTES, start - skipped))
            return _read(answer, stop - start)

        content = b""
        # A server may send less of a range than was asked for, if it says so.
        while start < stop:
            some = _asked(self._uri, f"{start}-{stop - 1}", take)
            if not some:
                raise OSError(f"{addresses.printable(self._uri)}: the server sent an empty range")
            content, start = content + some, start + len(some)
        return content

    def _known_version(self) -> Version:
        if self._version is None:
            found = probe(self._uri)
            self._version = found.entry.version
            if not found.has_ranges:
                self._copy = tempfile.TemporaryFile()  # noqa: SIM115
                weakref.finalize(self, self._copy.close)
                download(self._uri, self._copy, seen=self._version)
                self._copy.flush()
                self._version = self._version._replace(size_bytes=self._copy.tell())
        return self._version


class Web:
    def files_under(self, uri: str) -> list[Entry]:
        """A web server cannot be listed, so this is the file itself or nothing."""
        try:
            return [probe(uri).entry]
        except FileNotFoundError:
            return []

    def ranges(self, uri: str) -> _WebFile:
        return _WebFile(uri)

    def stream(self, uri: str) -> None:
        return None

    def put(self, source: Path, uri: str) -> None:
        raise PermissionError(f"{addresses.printable(uri)}: skyjoin cannot write to a web server")

    def remove(self, uris: Sequence[str]) -> None:
        raise PermissionError(f"{addresses.printable(uris[0])}: skyjoin cannot write to a web server")


def probe(uri: str, from_end: bool = False) -> Probe:
    """Ask for a file's first bytes, or for its last. It is no HEAD request, which a signed URL refuses."""

    def take(answer: requests.Response) -> Probe | None:
        if from_end and answer.status_code != 206:
            # Some servers, such as Azure's, have ranges but do not count them from the end.
            return None
        if answer.status_code == 416:
            return Probe(Entry(uri, 0, time.time_ns()), False, 0, b"")
        start, _, size_bytes = _range_of(answer)
        content = _read(answer, _HEAD_BYTES, decodes=answer.status_code == 200)
        if start == 0:
            _refuse_a_page(uri, answer, content)
        has_ranges = answer.status_code == 206 and size_bytes is not None and (from_end or start == 0)
        # A file that does not say which version it is must be taken as new each time.
        tag = _tag_of(answer)
        entry = Entry(uri, size_bytes or len(content), 0 if tag else time.time_ns(), tag)
        return Probe(entry, has_ranges, start, content)

    wanted = f"-{_TAIL_BYTES}" if from_end else f"0-{_HEAD_BYTES - 1}"
    return _asked(uri, wanted, take, also_taken=(400, 416, 501) if from_end else (416,)) or probe(uri)


def download(uri: str, file: IO[bytes], may_be_page: bool = False, seen: Version | None = None) -> None:
    """Write all of a file as one answer gives it. An answer that breaks off is fetched again.

    `seen` is what a `probe` found. The file may be of a later version, if the server says that it is.
    """

    def take(answer: requests.Response) -> None:
        if answer.status_code != 200:
            raise OSError(f"the server answered {answer.status_code} {answer.reason}, and not with the file")
        start, stop, size_bytes = _range_of(answer)
        if start > 0 or stop != size_bytes:
            raise OSError("the server sent a part of the file when it was asked for all of it")
        file.seek(0)
        file.truncate()
        for chunk in _chunks(answer):
            if file.tell() == 0 and not may_be_page:
                _refuse_a_page(uri, answer, chunk)
            file.write(chunk)
        # The size that was seen may be that of the file compressed on the way.
        received_bytes = max(file.tell(), answer.raw.tell())
        if seen and seen.tag and _tag_of(answer) in (seen.tag, "") and received_bytes < seen.size_bytes:
            raise _PassingError("the answer is shorter than the file that the server had announced")

    _asked(uri, None, take)


def _asked(
    uri: str,
    byte_range: str | None,
    take: Callable[[requests.Response], Value],
    also_taken: Sequence[int] = (),
) -> Value:
    """What `take` makes of the answer. Faults that may pass are retried, with growing waits."""
    for attempt in count(1):
        try:
            with _get(uri, byte_range) as answer:
                if answer.status_code not in also_taken:
                    _refuse_status(answer)
                return take(answer)
        except (OSError, ValueError, urllib3.exceptions.HTTPError) as error:
            if attempt == _ATTEMPTS or not _may_pass(error):
                # The library's own errors hold the whole URL, so they are not chained.
                raise _worded(uri, error) from None
            asked_s = error.wait_s if isinstance(error, _PassingError) else 0
        time.sleep(min(max(asked_s, 0.05 * 2**attempt * random.uniform(0.5, 1.5)), _LONGEST_WAIT_S))
    raise AssertionError


def _get(uri: str, byte_range: str | None) -> requests.Response:
    """requests drops the credentials on a redirect to another host or port, or from HTTPS to HTTP."""
    url, secret = addresses.revealed(uri)
    user, _, password = secret.credentials.partition(":")
    request = requests.Request(
        "GET",
        f"{url}?{secret.query}" if secret.query else url,
        headers={"Range": f"bytes={byte_range}"} if byte_range else {},
        auth=(unquote_to_bytes(user), unquote_to_bytes(password)) if secret.credentials else None,
    )
    session, server = _session(os.getpid()), "/".join(url.split("/")[:3])
    settings = _settings(session, server, tuple(map(os.environ.get, _VARIABLES)))
    return session.send(session.prepare_request(request), timeout=_CONNECT_AND_READ_LIMITS_S, **settings)


@lru_cache(maxsize=64)
def _settings(session: requests.Session, server: str, variables: tuple[str | None, ...]) -> dict[str, Any]:
    """The proxies and certificates. To find them anew would be two fifths of the work of each request."""
    return dict(session.merge_environment_settings(server, {}, True, None, None))


@lru_cache(maxsize=1)
def _session(process_id: int) -> requests.Session:
    """Its connections are kept alive. A forked worker must not share its parent's."""
    session = requests.Session()
    # Ranges count the bytes of the file itself, so it must not be compressed on the way.
    session.headers.update({"User-Agent": f"skyjoin/{__version__}", "Accept-Encoding": "identity"})
    for scheme in addresses.WEB_SCHEMES:
        session.mount(f"{scheme}://", HTTPAdapter(pool_maxsize=_CONNECTIONS))
    return session


def _refuse_status(answer: requests.Response) -> None:
    status = answer.status_code
    if status in (200, 206):
        return
    reason = f"the server answered {status} {answer.reason or ''}".rstrip()
    if status in (408, 429) or status >= 500:
        raise _PassingError(reason, _retry_after_s(answer.headers.get("Retry-After", "0")))
    if status in (404, 410):
        raise FileNotFoundError(f"there is no such file ({reason})")
    if status == 416:
        raise OSError(CHANGED)
    if status == 401:
        raise PermissionError(f"{reason}. Give a user and a password in the URL or in ~/.netrc")
    raise PermissionError(reason) if status >= 400 else OSError(reason)


def _retry_after_s(header: str) -> float:
    try:
        return int(header) if header.isdecimal() else parsedate_to_datetime(header).timestamp() - time.time()
    except ValueError:
        return 0


def _refuse_a_page(uri: str, answer: requests.Response, first_bytes: bytes) -> None:
    """The content's type alone does not tell, since scripts often send tables as text/html."""
    content_type = answer.headers.get("Content-Type", "").lower()
    start = first_bytes[: 1 << 12].lstrip()
    is_markup = start.startswith(b"<") and b"<votable" not in start.lower()
    is_message = is_markup or ("json" in content_type and start.startswith((b"{", b"[")))
    if (
        _WEB_PAGE.match(start)
        or (is_markup and "html" in content_type)
        or (is_message and _DELIMITED_NAME.search(addresses.printable(uri)))
    ):
        raise WebPageError(
            "the server sent a web page or an error message in place of the file. Check that the URL "
            "is that of the file itself, and that it needs no login"
        )


def _range_of(answer: requests.Response) -> tuple[int, int | None, int | None]:
    """The start and stop of the bytes in an answer, and the file's size, as far as the server says."""
    # Some proxies pass a range on with the status 200.
    if found := _CONTENT_RANGE.fullmatch(answer.headers.get("Content-Range", "")):
        return int(found[1]), int(found[2]) + 1, int(found[3])
    length = answer.headers.get("Content-Length", "")
    if answer.status_code == 206 or not length.isdecimal():
        return 0, None, None
    return 0, int(length), int(length)


def _tag_of(answer: requests.Response) -> str:
    entity_tag: str = answer.headers.get("ETag", "").removeprefix("W/")
    return entity_tag or answer.headers.get("Last-Modified", "")


def _read(answer: requests.Response, most_bytes: int, decodes: bool = False) -> bytes:
    """The answer's next bytes. They are fewer only where the server said that it would end.

    Only a whole file `decodes` its Content-Encoding. Ranges are those of the file as it is stored.
    """
    content = b""
    while len(content) < most_bytes:
        some = answer.raw.read(most_bytes - len(content), decode_content=decodes)
        if not some:
            start, stop, _ = _range_of(answer)
            if stop is not None and answer.raw.tell() < stop - start:
                raise _PassingError("the answer broke off")
            break
        content += some
    return content


def _chunks(answer: requests.Response) -> Iterator[bytes]:
    if answer.headers.get("Content-Encoding", "").lower() not in ("gzip", "x-gzip"):
        yield from iter(lambda: _read(answer, _CHUNK_BYTES, decodes=True), b"")
        return
    # urllib3's own decoder does not notice a stream that lacks its end.
    try:
        with gzip.GzipFile(fileobj=answer.raw, mode="rb") as decoded:
            yield from iter(lambda: decoded.read(_CHUNK_BYTES), b"")
    except (EOFError, zlib.error):
        raise _PassingError("the answer broke off") from None


def _may_pass(error: Exception) -> bool:
    if isinstance(error, requests.exceptions.SSLError):
        return "CERTIFICATE" not in str(error)
    lost = (requests.ConnectionError, requests.Timeout, requests.exceptions.ChunkedEncodingError)
    return isinstance(error, (*lost, _PassingError, urllib3.exceptions.HTTPError))


def _worded(uri: str, error: Exception) -> OSError:
    """An error of the same kind that names the file, and holds no secret."""
    name = addresses.printable(uri)
    if isinstance(error, requests.TooManyRedirects):
        return OSError(f"{name}: the server redirects without end")
    if isinstance(error, requests.RequestException) and error.request is not None:
        host = urlsplit(str(error.request.url)).hostname
        return OSError(f"{name}: the connection to {host} failed ({_root_cause(error)})")
    if isinstance(error, ValueError):
        return OSError(f"{name}: this URL, or one to which it redirects, is not a valid web address")
    if not isinstance(error, OSError):
        return OSError(f"{name}: the answer broke off")
    kind = OSError if isinstance(error, _PassingError | requests.RequestException) else type(error)
    return kind(f"{name}: {addresses.printable_text(str(error))}")


def _root_cause(error: BaseException) -> str:
    """The system's own words, which unlike the library's do not quote the request."""
    while cause := error.__cause__ or error.__context__:
        error = cause
    if isinstance(error, OSError) and not isinstance(error, requests.RequestException):
        return error.strerror or str(error)
    return type(error).__name__

"""The forms of a file's address: as the user gave it, as it is printed, and as plans and tasks carry it.

A URL's credentials and query string stay in this process's memory. Everywhere else a label stands for them,
as in `https://~1@host/path`. The options of an S3 input travel as a label too. An address may end in a pin,
which names the one version of the file that may be read.
"""

import re
import threading
from typing import NamedTuple
from urllib.parse import quote, unquote

from skyjoin.errors import InputError, UsageError

WEB_SCHEMES = ("http", "https")
S3_SCHEMES = ("s3", "s3a", "s3n")
UNSIGNED, REQUESTER_PAYS = "unsigned", "requester-pays"
_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9+.-]+)://")
_LABEL = re.compile(r"(?<=://)~([\w-]+)@")
_PIN = re.compile(r"#skyjoin-version=(\d+),(-?\d+),([^,]*)$")
_HOST_AND_PORT = re.compile(r"(\[[^\]]*\]|[^:]*)(:\d*)?")
# Outside the web a question mark is also a wildcard, so only `?name=` starts a query string.
_WEB_QUERY, _OTHER_QUERY = re.compile(r"[?#]"), re.compile(r"\?(?=[\w.-]+=[^/]*(&|$))")
_URL_IN_TEXT = re.compile(r"""[A-Za-z][A-Za-z0-9+.-]+://\S*[^\s.,:;'")]""")


class Secret(NamedTuple):
    credentials: str
    """As in the URL, before the `@`."""
    query: str


class Version(NamedTuple):
    size_bytes: int
    modified_ns: int
    tag: str


SECRETS: dict[str, Secret] = {}
"""By label. Workers on this machine are handed a copy."""
_ADDING_A_SECRET = threading.Lock()


def scheme_of(uri: str) -> str | None:
    match = _SCHEME.match(uri)
    return match[1].lower() if match else None


def is_web(uri: str) -> bool:
    return scheme_of(uri) in WEB_SCHEMES


def printable(path: str) -> str:
    """A path or URL as it may be printed or stored: with no credentials and no query string.

    >>> printable("https://ann:secret@example.org/gaia.parquet?token=secret")
    'https://example.org/gaia.parquet'
    >>> printable("s3://bucket/part-?.csv"), printable("what?.csv")
    ('s3://bucket/part-?.csv', 'what?.csv')
    """
    if scheme_of(path) in (None, "file"):
        return path
    return _divided(_LABEL.sub("", unpinned(path), 1))[0]


def printable_text(text: str) -> str:
    """Any text, such as another library's message, with each URL in it made `printable`.

    >>> printable_text("Cannot get 'https://example.org/a.csv?token=secret': timed out")
    "Cannot get 'https://example.org/a.csv': timed out"
    """
    for secret in list(SECRETS.values()):
        # A query may have spaces, and libraries also print it after a bare path.
        text = text.replace(f"?{secret.query}", "") if secret.query else text
    return _URL_IN_TEXT.sub(lambda url: printable(url[0]), text)


def printable_mistake(name: str) -> str:
    """A name that no file has, and that may be a mistyped URL, without what looks like a URL's secrets.

    >>> printable_mistake("https:/ann:secret@example.org/a.csv"), printable_mistake("example.org/a?key=b/c")
    ('https:/example.org/a.csv', 'example.org/a')
    """
    return re.sub(r"[^/:]+:[^/]*@|\?[\w.-]+=.*", "", printable(name))


def concealed(name: str, no_sign_request: bool = False, request_payer: bool = False) -> str:
    """The address that skyjoin passes around for a name that the user gave."""
    scheme = scheme_of(name)
    if scheme in (None, "file", "hdfs") or label_of(name):
        return name
    plain, secret = _divided(name)
    if scheme in S3_SCHEMES:
        return _s3_address(name, secret, no_sign_request, request_payer)
    if re.search(r"[/?#]", secret.credentials):
        raise UsageError(f"{plain}: in a URL's password, write / as %2F, ? as %3F and # as %23.")
    if not any(secret):
        return plain
    with _ADDING_A_SECRET:
        labels = [label for label, known in SECRETS.items() if known == secret]
        label = labels[0] if labels else str(len(SECRETS) + 1)
        SECRETS[label] = secret
    return _labelled(plain, label)


def _s3_address(name: str, secret: Secret, no_sign_request: bool, request_payer: bool) -> str:
    if secret.credentials:
        raise UsageError(
            f"{printable(name)}: give S3's keys as AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and not in "
            "the URL."
        )
    if no_sign_request and request_payer:
        raise UsageError(f"{printable(name)}: --request-payer needs credentials, so drop --no-sign-request.")
    if no_sign_request or request_payer:
        return _labelled(name, UNSIGNED if no_sign_request else REQUESTER_PAYS)
    return name


def label_of(uri: str) -> str | None:
    scheme = _SCHEME.match(uri)
    label = _LABEL.match(uri, scheme.end()) if scheme else None
    return label[1] if label else None


def has_secret(uri: str) -> bool:
    """Whether a concealed address can be read only where `SECRETS` is known."""
    return (label_of(uri) or "").isdecimal()


def revealed(uri: str) -> tuple[str, Secret]:
    """The plain URL and its secret, for the request alone."""
    uri = concealed(unpinned(uri))
    if not has_secret(uri):
        return uri, Secret("", "")
    secret = SECRETS.get(str(label_of(uri)))
    if secret is None:
        raise InputError(
            "its URL had credentials or a query string, which are never stored. Run the whole command again."
        )
    return _LABEL.sub("", uri, 1), secret


def pinned(uri: str, version: Version) -> str:
    return f"{uri}#skyjoin-version={version.size_bytes},{version.modified_ns},{quote(version.tag, safe='')}"


def unpinned(uri: str) -> str:
    return _PIN.sub("", uri)


def version_of(uri: str) -> Version | None:
    """The one that a pinned address names."""
    pin = _PIN.search(uri)
    return Version(int(pin[1]), int(pin[2]), unquote(pin[3])) if pin else None


def _labelled(url: str, label: str) -> str:
    return url.replace("://", f"://~{label}@", 1)


def _divided(url: str) -> tuple[str, Secret]:
    scheme, _, rest = url.partition("://")
    on_web = scheme.lower() in WEB_SCHEMES
    authority = re.split(r"[/?#]", rest, maxsplit=1)[0]
    credentials, _, host = authority.rpartition("@")
    if not _HOST_AND_PORT.fullmatch(host) and "@" in rest[len(authority) :]:
        # What looks like a bad port is the start of a password that was not percent-encoded.
        credentials = rest[: rest.index("@", len(authority))]
    if not on_web and ":" not in credentials:
        # As in `abfs://container@account/`, this is part of the place.
        credentials = ""
    if credentials:
        rest = rest[len(credentials) + 1 :]
    query_start = (_WEB_QUERY if on_web else _OTHER_QUERY).search(rest)
    if not query_start:
        return f"{scheme}://{rest}", Secret(credentials, "")
    query = rest[query_start.start() :].partition("#")[0].removeprefix("?")
    return f"{scheme}://{rest[: query_start.start()]}", Secret(credentials, query)

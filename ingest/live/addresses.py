"""Addresses as the user gave them, and as they may be shown or stored: a URL can hold a secret."""

from hashlib import sha256
from urllib.parse import SplitResult, urlsplit

from ..items import SourceError
from . import KEY_PREFIX


def parse_address(url: str, *, schemes: tuple[str, ...], example: str) -> SplitResult:
    try:
        address = urlsplit(url)
        usable = address.scheme in schemes and address.hostname and address.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise SourceError(f"A source's address cannot be read. Write it like {example}")
    return urlsplit(url)


def shown(address: SplitResult) -> str:
    """The address without its password and query."""
    host = address.netloc.rpartition("@")[2]
    return f"{address.scheme}://{host}{address.path}{'?…' if address.query else ''}"


def cursor_key(kind: str, address: SplitResult) -> str:
    return f"{KEY_PREFIX}{kind}:{sha256(address.geturl().encode()).hexdigest()[:16]}"

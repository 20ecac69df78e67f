"""Who may read and who may write."""

import base64
import hmac
import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from ipaddress import ip_address

from fastapi import HTTPException, Request

# An IP address, or a name with no dot: neither can be a stranger's.
_UNCLAIMABLE_HOST = re.compile(r"[0-9.]+|[^.]+|.*:.*")
_PROXY_HEADERS = ("forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip", "via")


@dataclass(frozen=True)
class Access:
    """With the defaults, anyone who reaches the port may read and nobody may write."""

    host_names: Collection[str] = ()
    token: str | None = field(default=None, repr=False)
    guards_reading: bool = False
    trusts_loopback: bool = False

    def check_host(self, request: Request) -> None:
        """Against DNS rebinding: any site could read the posts by pointing its own name at this address."""
        name = request.url.hostname or ""
        if not _UNCLAIMABLE_HOST.fullmatch(name) and name not in map(str.lower, self.host_names):
            raise HTTPException(400, "to be reached by this name, start moodwire with --host-name NAME")

    def check_reading(self, request: Request) -> None:
        if self.guards_reading and not self._has_token(request):
            # Basic makes a browser ask for the token, and then send it with links and downloads too.
            challenge = {"WWW-Authenticate": 'Basic realm="moodwire", charset="UTF-8"'}
            raise HTTPException(401, "give the token, as a bearer token or as the password", challenge)

    def check_writing(self, request: Request) -> None:
        if _is_from_another_site(request):
            raise HTTPException(403, "another site's page may not make changes")
        if self.may_write(request):
            return
        if self.token:
            raise HTTPException(401, "give the token to make changes", {"WWW-Authenticate": "Bearer"})
        raise HTTPException(403, "to make changes from here, start moodwire with MOODWIRE_TOKEN set")

    def may_write(self, request: Request) -> bool:
        return self._has_token(request) or (self.trusts_loopback and _is_local(request))

    def _has_token(self, request: Request) -> bool:
        scheme, _, credentials = request.headers.get("authorization", "").partition(" ")
        given = credentials.strip().encode("latin-1") if scheme.lower() == "bearer" else b""
        if scheme.lower() == "basic":
            with suppress(ValueError):
                given = base64.b64decode(credentials).partition(b":")[2]
        return self.token is not None and hmac.compare_digest(given, self.token.encode())


def _is_from_another_site(request: Request) -> bool:
    return request.headers.get("sec-fetch-site", "none") not in ("same-origin", "none")


def _is_local(request: Request) -> bool:
    """From this machine, to a name of this machine, with no sign of a proxy or of another page."""
    own_origin = f"http://{request.headers.get('host')}"
    return (
        request.client is not None
        and _is_loopback(request.client.host)
        and _is_loopback(request.url.hostname or "")
        and request.headers.get("origin", own_origin) == own_origin
        and not any(header in request.headers for header in _PROXY_HEADERS)
    )


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"

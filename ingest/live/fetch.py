"""One HTTP GET, bounded in size and in time."""

import time
from collections.abc import Mapping
from dataclasses import dataclass

import requests
import urllib3

from .retry import USER_AGENT, Refused, http_failure, network_failure

MAX_BODY_BYTES = 16 * 2**20


@dataclass(frozen=True)
class Reply:
    status: int
    headers: Mapping[str, str]
    body: bytes


def fetch(
    session: requests.Session,
    url: str,
    *,
    headers: Mapping[str, str],
    timeout_s: float,
    fix: str,
    accept: tuple[int, ...] = (200,),
) -> Reply:
    """Raise `Unavailable` for any status outside `accept`. A redirect to another host loses Authorization."""
    deadline_s = time.monotonic() + timeout_s
    try:
        with session.get(
            url,
            headers={"User-Agent": USER_AGENT, **headers},
            timeout=timeout_s,
            stream=True,
            hooks={"response": _skip_redirect_body},
        ) as response:
            if response.status_code not in accept:
                raise http_failure(response.status_code, response.headers, fix=fix)
            body = bytearray()
            while chunk := response.raw.read1(2**16, decode_content=True):
                body += chunk
                if len(body) > MAX_BODY_BYTES:
                    raise Refused(f"the answer is over {MAX_BODY_BYTES >> 20} MiB. {fix}")
                if time.monotonic() > deadline_s:
                    raise TimeoutError
            return Reply(response.status_code, response.headers, bytes(body))
    except (OSError, urllib3.exceptions.HTTPError) as error:
        raise network_failure(error) from None


def _skip_redirect_body(response: requests.Response, **_: object) -> None:
    """requests would read it whole, whatever its size."""
    if response.is_redirect:
        response.close()

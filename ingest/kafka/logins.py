"""Tokens for Kafka's OAUTHBEARER login."""

import time
from collections.abc import Callable, Mapping
from threading import Lock
from urllib.parse import quote_plus, urlsplit

import msgspec
from kafka import errors
from kafka.sasl.oauth import AbstractTokenProvider

from ..items import SourceError

TIMEOUT_S = 10
RENEW_AT_SHARE = 0.8  # Of a token's lifetime, as Kafka's own client does.


class Tokens(AbstractTokenProvider):
    """Asks `current` for each new connection, so that a renewed token is picked up."""

    def __init__(self, current: Callable[[], str], extensions: Mapping[str, str]) -> None:
        self._current, self._extensions = current, dict(extensions)

    def token(self) -> str:
        return self._current().strip()

    def extensions(self) -> dict[str, str]:
        return self._extensions


class _Grant(msgspec.Struct):
    access_token: str
    expires_in: float = 60


class ClientCredentials:
    """OAuth 2's client credentials grant (RFC 6749, section 4.4). Call it for a token that is still valid."""

    def __init__(self, url: str, client_id: str, secret: str, scope: str | None) -> None:
        address = urlsplit(url)
        if address.scheme != "https" and address.hostname not in ("localhost", "127.0.0.1", "::1"):
            raise SourceError("--kafka-oauth-url must begin with https://, because the secret is sent to it")
        self._url, self._login, self._scope = url, (quote_plus(client_id), quote_plus(secret)), scope
        self._lock, self._token, self._renew_at_s = Lock(), "", 0.0

    def __call__(self) -> str:
        with self._lock:
            if time.time() >= self._renew_at_s:
                grant = self._ask()
                self._token = grant.access_token
                self._renew_at_s = time.time() + RENEW_AT_SHARE * grant.expires_in
            return self._token

    def _ask(self) -> _Grant:
        import requests

        form = {"grant_type": "client_credentials", "scope": self._scope}
        try:
            reply = requests.post(self._url, form, auth=self._login, timeout=TIMEOUT_S, allow_redirects=False)
            if reply.status_code >= 500 or reply.status_code == 429:
                reply.raise_for_status()
            return msgspec.json.decode(reply.content, type=_Grant, strict=False)
        except requests.RequestException as error:
            raise errors.KafkaError(f"--kafka-oauth-url gave no token ({type(error).__name__})") from None
        except msgspec.DecodeError:
            raise SourceError(
                "--kafka-oauth-url refused to give a token: check it, the scope, the client's id in "
                "--kafka-username, and its secret in MOODWIRE_KAFKA_PASSWORD"
            ) from None

"""Sends a message to a chat, a mailbox or a webhook, through Apprise. A receiver's URL is a secret."""

import hashlib
import logging
import re
import unicodedata
from dataclasses import dataclass
from typing import Any

from ....errors import MoodwireError
from ....ingest.environment import secret
from ....model.words import LINK

SEND_TIMEOUT_S = 30

# Every chat has a markup of its own, and Apprise serves over a hundred. So rather than escape for each,
# the signs that any of them obeys give way to wide forms, which look the same and mean nothing.
_SIGNS = str.maketrans({sign: chr(ord(sign) + 0xFEE0) for sign in "@#*_~`|<>[]\\&"})
# What a chat would turn into a link, a command or an emoji: a dot in a domain, a slash, a colon.
_LINKED = {r"\.(?=[^\W\d])|(?<=\d)\.(?=\d+\.\d)": "\u2024", r"/(?=\S)": "\u2215", r":(?=[^\s\d()])": "\u2236"}


@dataclass(frozen=True)
class Message:
    """Plain text. Whatever comes from a post or a topic has been through `inert`."""

    title: str
    body: str


def inert(text: str, limit: int = 200) -> str:
    """One line in which no receiver finds a mention, markup or a link."""
    # Control codes go, and so do the overrides that would turn the rest of the message around.
    shown = (
        c if c.isprintable() or c in "\u200c\u200d" else " " * (unicodedata.category(c) != "Cf") for c in text
    )
    line = " ".join(re.sub(LINK, "(link)", "".join(shown)).split())
    line = (line if len(line) <= limit else line[: limit - 1] + "…").translate(_SIGNS)
    for pattern, sign in _LINKED.items():
        line = re.sub(pattern, sign, line)
    return line


class Receiver:
    """`key` stands for it in the store, and `name` in the log. Neither gives its URL away."""

    def __init__(self, given: str) -> None:
        """`given` is an Apprise URL, or `$NAME` for the one in that variable or in its `_FILE` twin."""
        import apprise

        url = (secret(given[1:]) if given.startswith("$") else given) or ""
        if not url:
            raise MoodwireError(f"a receiver is named by the variable {given[:40]}, which is not set")
        logging.getLogger("apprise").propagate = False  # Its warnings quote URLs.
        library: Any = apprise
        self._apprise = library.Apprise(asset=library.AppriseAsset(app_id="moodwire", app_desc="moodwire"))
        if not self._apprise.add(url.strip()) or len(self._apprise) != 1:
            scheme = re.match(r"\w+://|", url)
            raise MoodwireError(
                f"the receiver {scheme and scheme[0]}… is not one Apprise URL, such as slack://A/B/C, "
                "tgram://TOKEN/CHAT, mailtos://USER:PASSWORD@HOST or jsons://HOST/PATH"
            )
        self.key = hashlib.sha256(url.strip().encode()).hexdigest()[:16]
        self.name = f"{self._apprise[0].service_name} ({self.key[:6]})"

    def send(self, message: Message) -> bool:
        """Whether the receiver took it."""
        return bool(
            self._apprise.notify(message.body, message.title, body_format="text", timeout=SEND_TIMEOUT_S)
        )

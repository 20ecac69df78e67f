"""A chat as WhatsApp exports it, on Android or iOS and in any language."""

import re
from collections.abc import Iterator

from ..posts import NOT_A_POST, RawItem, RawPost

SOURCE = "whatsapp"

_TIME = r"[0-9]{1,4}[./-] ?[0-9]{1,2}[./-] ?[0-9]{2,4}\.?,?\s\D{0,6}[0-9]{1,2}[:.][0-9]{2}[^\]\n–-]{0,12}?"
_OPENING = re.compile(rf"[\u200e\u200f]?(?:\[({_TIME})\]\s|({_TIME})\s[-–]\s)(.*)", re.DOTALL)
# A notice may hold a colon too, but only inside quotes: `Ana changed the subject to "News: today"`.
_SENDER = re.compile(r'([^:"“«\n]{1,80}):(?:\s|$)(.*)', re.DOTALL)
# iOS puts a left-to-right mark before what it writes itself. Android writes it in the phone's language.
_APPS_WORDS = re.compile(
    r"\u200e.*|\A<[^<>\n]{1,40}>$|\A\S+\.\w{3,4} \([^()\n]+\)$|<This message was edited>$"
    r"|\A(?:null|(?:This message was|You) deleted(?: this message)?|Missed (?:voice|video) call"
    r"|Данное сообщение удалено|Se eliminó este mensaje|Mensagem apagada|Diese Nachricht wurde gelöscht"
    r"|Ce message a été supprimé|Pesan ini (?:telah )?dihapus)\.?\Z",
    re.MULTILINE,
)


def is_chat(lines: list[str]) -> bool:
    """Whether the lines open with a dated one, and a third of the dated ones name a sender."""
    openings = [_OPENING.match(line) for line in lines[:200] if line.strip()]
    dated = [opening[3] for opening in openings if opening]
    return bool(openings and openings[0]) and 3 * sum(bool(_SENDER.match(each)) for each in dated) >= len(
        dated
    )


def read_chat(runs: Iterator[list[str]]) -> Iterator[list[RawItem]]:
    """A message goes on until the next dated line."""
    time, lines = None, list[str]()
    for run in runs:
        items: list[RawItem] = []
        for line in run:
            if not (opening := _OPENING.match(line)):
                lines.append(line)
                continue
            if time:
                items.append(_message(time, lines))
            time, lines = opening[1] or opening[2], [opening[3]]
        yield items
    if time:
        yield [_message(time, lines)]


def _message(time: str, lines: list[str]) -> RawItem:
    sent = _SENDER.match("\n".join(lines).rstrip())
    if not sent or not (text := _APPS_WORDS.sub("", sent[2]).strip()):
        return NOT_A_POST
    return RawPost(text, None, time, SOURCE, sent[1].strip("~ \u200e\u202a\u202c\u202f\xa0"))

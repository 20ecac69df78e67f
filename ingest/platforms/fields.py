"""Which column of a table, or key of a record, holds which part of a post."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

NO_FIELD = "none"
FIELDS_PROBLEM = "among the fields"
# What a repost column holds for a repost: a yes, or the id of the original.
YES = re.compile(r"(?i)^(?:true|t|yes|y|1|1\.0|да|истина|иә|[0-9]{10,})$")

# Best first, and spelled as `simplify` leaves them.
_USUAL = {
    "text": "fulltext text tweettext posttext commenttext reviewtext messagetext textoriginal rawcontent "
    "tweetcontent reviewbody commentbody customerreview customerfeedback customercomment "
    "body content tweet message comment review post feedback sentence "
    "caption selftext tweets comments reviews messages posts "
    "текст текстсообщения текстотзыва тексткомментария отзывклиента отзывпокупателя "
    "сообщение отзыв комментарий мәтін пікір",
    "created_at": "createdat createdutc createdatutc timestamp timestampms datetime publishedat postedat "
    "created createdtime createtime createddate creationdate datecreated createdon published pubdate "
    "publisheddate publishdate posted postdate dateposted tweetcreated tweetcreatedat tweetdate reviewdate "
    "commentdate sentat submittedat dateandtime dateutc timestamputc date time ts "
    "recordeddate completiontime startdate starttime отметкавремени датаотзыва датакомментария датасообщения "
    "датаивремя датавремя датапубликации датасоздания дата время күні уақыты",
    "time_of_day": "time время уақыты",
    "id": "idstr tweetid statusid commentid reviewid messageid id postid uuid guid",
    "source": "source platform источник",
    "author": "author authorusername username screenname userscreenname authorname user автор",
    "url": "url permalink tweeturl posturl link ссылка",
    "repost": "repost isrepost isretweet retweet referencedtweetsretweetedid retweetedstatusid репост",
}
# Beside a question, such a column may be the answer, or only an afterthought.
_SURVEY_EXTRAS = ("comment", "comments", "комментарий")
_USUAL_NAMES = {part: names.split() for part, names in _USUAL.items()}


@dataclass(frozen=True)
class Fields:
    """The names that the user gave. `NO_FIELD` for the time or the id leaves that part out."""

    text: str | None = None
    created_at: str | None = None
    id: str | None = None

    def named(self) -> dict[str, str]:
        return {part: name for part, name in vars(self).items() if name is not None}


USUAL_FIELDS = Fields()
OPTION_OF = {"text": "--text-field", "created_at": "--time-field", "id": "--id-field"}


def simplify(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())


def find_fields(names: Sequence[str], fields: Fields) -> dict[str, int]:
    """The position in `names` of each part that is there."""
    simple = [simplify(name) for name in names]
    named = fields.named()
    found: dict[str, int] = {}
    for part, name in named.items():
        if name in names:
            found[part] = names.index(name)
        elif name != NO_FIELD and simplify(name) in filter(None, simple):
            found[part] = simple.index(simplify(name))
    for part, usual in _USUAL_NAMES.items():
        free = (simple.index(name) for name in usual if name in simple)
        position = next((each for each in free if each not in found.values()), None)
        if part not in named and position is not None:
            found[part] = position
    return found


def missing_fields(names: Sequence[str], fields: Fields) -> str | None:
    """What to tell the user if a post cannot be made of these names."""
    found = find_fields(names, fields)
    listed = ", ".join(" ".join(name.split())[:40] for name in names[:40] if name.strip()) or "(none)"
    for part, name in fields.named().items():
        if part not in found and (name != NO_FIELD or part == "text"):
            return f"{OPTION_OF[part]} '{name}' is not {FIELDS_PROBLEM}: {listed}"
    if "text" not in found:
        return f"no text {FIELDS_PROBLEM}: {listed}; name it with --text-field (and --time-field, --id-field)"
    is_survey = any(name.rstrip().endswith("?") for name in names)
    if is_survey and not fields.text and simplify(names[found["text"]]) in _SURVEY_EXTRAS:
        return f"more than one text may be {FIELDS_PROBLEM}: {listed}; name one with --text-field"
    return None

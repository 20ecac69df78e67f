"""Which column holds which part of a post in the export of an unknown tool: by its name, then its content."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from statistics import median

import polars as pl

from ..dates import AMBIGUOUS_ZONES, named_zone
from ..items import SourceError
from ..times import TimeOptions, parse_times
from .exports import Export, Names

SAMPLE_ROWS = 200
_MOST = 0.9  # The share of a column's cells that says what it holds. The rest may be slips.
_SENTENCE_WORDS = 4

# Names are spelled as `simplify` leaves them, best first. Only the first group of texts has a sure order:
# in the others, two that are both there could be an article and its comment, or a review and its reply.
_USUAL_TEXTS = (
    "fulltext text tweettext textoriginal rawcontent tweetcontent",
    "posttext commenttext reviewtext messagetext reviewbody commentbody reviewcontent commentcontent "
    "customerreview customerfeedback customercomment "
    "текст текстсообщения текстотзыва тексткомментария отзывклиента отзывпокупателя",
    "body content tweet message comment review post feedback sentence caption selftext "
    "tweets comments reviews messages posts сообщение отзыв комментарий мәтін пікір "
    "texto comentario comentário mensaje mensagem texte commentaire kommentar testo commento "
    "teks komentar ulasan yorum 正文 内容 评论 评论内容 本文 내용",
)
_USUAL_NAMES = {
    "text": " ".join(_USUAL_TEXTS),
    "time": "createdat createdutc createdatutc timestamp timestampms datetime publishedat postedat "
    "created createdtime createtime createddate createdate creationdate datecreated createdon published "
    "pubdate publisheddate publishdate posted postdate dateposted tweetcreated tweetcreatedat tweetdate "
    "reviewdate commentdate sentat submittedat dateandtime dateutc timestamputc timestampcreated "
    "unixreviewtime date time ts recordeddate completiontime startdate starttime отметкавремени датаотзыва "
    "датакомментария датасообщения датаивремя датавремя датапубликации датасоздания дата время күні уақыты "
    "fecha datum tanggal tarih 发布时间 时间 日期",
    "time_of_day": "time timeutc время уақыты hora heure uhrzeit",
    "zone": "timezone tz utcoffset tzoffset offset zone часовойпояс",
    "id": "idstr tweetid statusid commentid reviewid messageid id postid uuid guid",
    "source": "source platform источник",
    "author": "author authorusername username screenname userscreenname authorname user handle reviewer "
    "reviewername profilename userdisplayname commentername senderscreenname fromuser nickname sender "
    "from автор autor usuario name",
    "url": "url permalink tweeturl posturl link ссылка",
    "engagement": "engagement engagements totalengagement totalinteractions",
}
_TEXT_GROUPS = [group.split() for group in _USUAL_TEXTS]
_NAMES = {part: names.split() for part, names in _USUAL_NAMES.items()}
_COUNT = re.compile(
    r"(?:num|publicmetrics)?(?:likes|favorites|retweets?|reposts|shares|replies|comments|upvotes|лайки)"
    r"(?:count)?|(?:publicmetrics)?(?:like|favorite|repost|share|reply|comment|quote)count"
)
_YES = "true|t|yes|y|да|истина|иә"
_MARKED = rf"^(?:{_YES}|1|1\.0|[0-9]{{10,}})$"  # A long number is the original's id.
_REPOST_CONDITIONS = {
    **dict.fromkeys(["repost", "isrepost", "isretweet", "репост"], _MARKED),
    **dict.fromkeys(["referencedtweetsretweetedid", "retweetedstatusid"], _MARKED),
    "retweet": f"^(?:{_YES})$",  # A 1 here is a count as often as a yes.
}
# Beside a question, such a column may be the answer, or only an afterthought.
_SURVEY_EXTRAS = ("comment", "comments", "комментарий")
# Sentences and times that are there, but are not the post's.
_OTHER_TEXT = re.compile(r"bio$|about|address|location|name|reply|respon|agent|error|profile|user|author")
_OTHER_TIME = re.compile(
    r"updat|modif|edit|scrap|collect|retriev|crawl|fetch|export|import|birth|dob|join|regist|account|user"
    r"|author|repl|respon|now|expir|id$|phone|number|count"
)
_NUMBER = re.compile(r"[-+]?[0-9][0-9.,\s]*[%kKmM]?|(?i:true|false)")
_BLANK = re.compile(r"(?i)|na|nan|n/a|null|none")
_DATE_LIKE = re.compile(r"[0-9]{1,4}[./-][0-9]{1,2}[./-][0-9]{2}|[0-9]{4}\b.*[^0-9.]|[^0-9.].*\b[0-9]{4}")
_UNIX_TIME = re.compile(r"1[1-9][0-9]{8}(?:[0-9]{3}){0,3}(?:\.[0-9]+)?")  # From 2004 to 2033.
# What X calls a tweet's source is its app, and some tools call a post's link so.
_NO_SOURCE = re.compile(r"<a |Twitter (?:for|Web) |https?://[^/]+/[^/]+/.")
_CLOCK = re.compile(r"(?i)(?:[01]?[0-9]|2[0-3]):[0-5][0-9](?::[0-5][0-9])?(?:\s?[ap]m)?")
_LENGTH_OF_TIME = re.compile(r"duration|length|elapsed|wait|spent|avg|average")


class ColumnError(SourceError):
    """No post can be made of these columns without an option."""


@dataclass(frozen=True)
class ColumnSample:
    """A column's first cells, as text. Most columns are never looked at, so all is worked out on demand."""

    written: Iterable[str]

    @cached_property
    def all_cells(self) -> list[str]:
        return list(self.written)

    @cached_property
    def cells(self) -> list[str]:
        return [cell for each in self.all_cells if not _BLANK.fullmatch(cell := each.strip()[:1000])]

    def mostly(self, matches: Iterable[object]) -> bool:
        return bool(self.cells) and sum(map(bool, matches)) >= _MOST * len(self.cells)

    @cached_property
    def is_numbers(self) -> bool:
        return self.mostly(map(_NUMBER.fullmatch, self.cells))

    @cached_property
    def is_prose(self) -> bool:
        """Sentences that differ from one another. Chinese, Japanese and Thai put no spaces between words."""
        words = [
            len(re.findall(r"[\u0e00-\u0e7f]{4}|[\u3040-\u9fff]{2}|(?<!\S)[^\W\d]+[,.!?]*(?!\S)", cell))
            for cell in self.cells
            if not cell.startswith(("[", "{"))
        ]
        differ = len(set(self.cells)) > max(1, len(self.cells) // 5)
        return differ and 2 * len(words) > len(self.cells) and median(words) >= _SENTENCE_WORDS

    @cached_property
    def is_times(self) -> bool:
        """Whatever its name. A bare number must then be a Unix time of the years of social media."""
        likely = (len(c) < 80 and (_UNIX_TIME.fullmatch(c) or _DATE_LIKE.search(c)) for c in self.cells)
        return self.mostly(likely) and bool(self.times_ms)

    @cached_property
    def times_ms(self) -> list[int | None]:
        """Empty unless most of its cells can be read as times."""
        # Whether they are times does not depend on the order of the day and month, or on the zone.
        written = pl.Series(self.cells, dtype=pl.String).str.replace(
            rf"(?i)\b(?:{'|'.join(AMBIGUOUS_ZONES)})\b", ""
        )
        day_first, month_first = (
            parse_times(written, TimeOptions(date_order=o)).unix_ms for o in ("dmy", "mdy")
        )
        times_ms: list[int | None] = day_first.fill_null(month_first).to_list()
        return times_ms if self.mostly(times_ms) else []


Sample = Mapping[str, ColumnSample]


@lru_cache(maxsize=4096)
def simplify(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold()) or name


def parts_named(names: Sequence[str]) -> set[str]:
    """The parts of a post for which a usual name is among these."""
    simple = set(map(simplify, names))
    found = {part for part, usual in _NAMES.items() if not simple.isdisjoint(usual)} - {"time_of_day", "zone"}
    return found if simple.isdisjoint(_REPOST_CONDITIONS) else found | {"repost"}


def listed(names: Sequence[str]) -> str:
    return ", ".join(" ".join(name.split())[:40] for name in names[:40] if name.strip()) or "(none)"


def guess_export(names: Sequence[str], sample: Sample, settled: Mapping[str, Names]) -> Export:
    """An entry like a known tool's, for the parts that are not `settled`. With no sample, names decide."""
    taken = {name for each in settled.values() for name in each}
    free = {simplify(name): name for name in reversed(names) if name not in taken}

    def named(part: str) -> list[str]:
        return [free[name] for name in _NAMES[part] if name in free]

    def take(found: Iterable[str]) -> Names:
        first = next(iter(found), None)
        return () if first is None else (free.pop(simplify(first), first),)

    text = () if "text" in settled else take(_texts(named("text"), list(free.values())[::-1], names, sample))
    time = () if "time" in settled else take(_times(named("time"), list(free.values())[::-1], sample))
    repost = {
        free[name]: condition
        for name, condition in _REPOST_CONDITIONS.items()
        if name in free and not _is_count(sample.get(free[name]), condition)
    }
    return Export(
        "",
        text=text,
        time=time,
        time_of_day=take(named("time_of_day") or _times_of_day(settled.get("time", time), free, sample)),
        zone=take(name for name in named("zone") if name in sample and _is_zones(sample[name])),
        id=take(named("id")),
        source=take(name for name in named("source") if not _is_no_source(sample.get(name))),
        author=take(name for name in named("author") if not (name in sample and sample[name].is_prose)),
        url=take(named("url")),
        engagement=take(named("engagement")),
        counts=tuple(
            name for simple, name in free.items() if _COUNT.fullmatch(simple) and name not in repost
        ),
        repost=repost,
    )


def _texts(named: list[str], free: list[str], names: Sequence[str], sample: Sample) -> list[str]:
    """The text's column, first in a list, or an empty list."""
    is_survey = any(name.rstrip().endswith("?") for name in names)
    if is_survey and named and simplify(named[0]) in _SURVEY_EXTRAS:
        raise ColumnError(
            f"more than one text may be among the fields: {listed(names)}; name one with --text-field"
        )
    unfit = [name for name in named if name in sample and (sample[name].is_numbers or not sample[name].cells)]
    for group in _TEXT_GROUPS:
        if fit := [name for name in named if name not in unfit and simplify(name) in group]:
            rivals = _different(fit, sample) if group is not _TEXT_GROUPS[0] else fit[:1]
            return _only(rivals, "text", "--text-field") or fit
    prose = [n for n in free if n in sample and not _OTHER_TEXT.search(simplify(n)) and sample[n].is_prose]
    # A column that is blank as far as the sample goes may be filled further down.
    blank = [name for name in unfit if not sample[name].cells]
    if prose:
        unsure = [name for name in blank if len(sample[name].all_cells) >= SAMPLE_ROWS]
        return _only(unsure + _different(prose, sample), "text", "--text-field")
    if unfit and not blank and len(sample[unfit[0]].all_cells) > 1:
        raise ColumnError(f"the field '{unfit[0]}' holds numbers: name the text's field with --text-field")
    return blank or unfit


def _times(named: list[str], free: list[str], sample: Sample) -> list[str]:
    """The time's column, first in a list. One with a usual name is kept even if it cannot be read."""
    if fit := next((name for name in named if name not in sample or sample[name].times_ms), None):
        return [fit]
    found = [n for n in free if n in sample and not _OTHER_TIME.search(simplify(n)) and sample[n].is_times]
    # A date beside the whole time, or one time in two spellings, is no second candidate.
    found.sort(
        key=lambda name: -len(set(sample[name].times_ms)) - any(map(_is_past_midnight, sample[name].times_ms))
    )
    rivals = [name for name in found[1:] if not _same_days(sample[found[0]], sample[name])]
    return _only(found[:1] + rivals, "time", "--time-field, or give it 'none'") or named


def _times_of_day(time: Names, free: Mapping[str, str], sample: Sample) -> list[str]:
    """The one column of times of day, under any name, beside a column of dates."""
    if not time or time[0] not in sample or any(":" in cell for cell in sample[time[0]].cells):
        return []
    found = [
        name
        for simple, name in free.items()
        if name in sample and not (_LENGTH_OF_TIME.search(simple) or _OTHER_TIME.search(simple))
        if sample[name].mostly(map(_CLOCK.fullmatch, sample[name].cells))
    ]
    return found if len(found) == 1 else []


def _is_past_midnight(time_ms: int | None) -> bool:
    return bool((time_ms or 0) % 86_400_000)


def _same_days(one: ColumnSample, other: ColumnSample) -> bool:
    pairs = zip(one.times_ms, other.times_ms, strict=False)
    return one.mostly(
        a == b or (not _is_past_midnight(b) and abs((a or 0) - (b or 0)) < 2 * 86_400_000) for a, b in pairs
    )


def _different(found: list[str], sample: Sample) -> list[str]:
    """The sampled columns, without those that repeat an earlier one."""
    first_with: dict[tuple[str, ...], str] = {}
    for name in filter(sample.__contains__, found):
        first_with.setdefault(tuple(sample[name].cells), name)
    return list(first_with.values())


def _only(found: list[str], part: str, option: str) -> list[str]:
    if len(found) > 1:
        either = " or ".join(f"'{name[:60]}'" for name in found[:6])
        raise ColumnError(f"the {part} could be {either}: name one with {option}")
    return found


def _is_count(column: ColumnSample | None, condition: str) -> bool:
    """Whether a column that could mark reposts has a number that is neither a yes nor a no."""
    numbers = [cell for cell in column.cells if re.fullmatch(r"[1-9][0-9.]*", cell)] if column else []
    return not all(re.search(condition, number) for number in numbers)


def _is_zones(column: ColumnSample) -> bool:
    zones = [cell.lower() for cell in column.cells]
    return bool(zones) and all(
        zone in AMBIGUOUS_ZONES or named_zone(zone, "UTC") is not None for zone in zones
    )


def _is_no_source(column: ColumnSample | None) -> bool:
    return column is not None and any(map(_NO_SOURCE.match, column.cells))

"""Which column of a table, or key of a record, holds which part of a post."""

import logging
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

from .exports import Export, Names, known_exports
from .options import NO_FIELD, ReadOptions
from .unknown import ColumnError, Sample, guess_export, listed, parts_named, simplify

# A column's name as the file spells it. In JSON, the keys that lead to a nested value follow it.
FieldPath = tuple[str, ...]

_PARTS = ("text", "time", "time_of_day", "zone", "id", "source", "author", "url", "engagement")
_GUESSED_IF_MISSING = ("time", "author", "url")  # Of a known export. A wrong id or source would lose posts.
_PLACEHOLDER = re.compile(r"\{([^{}]+)\}")

log = logging.getLogger(__name__)


class Template(NamedTuple):
    layout: str  # With `{}` for each of the paths. Nearly always just that.
    paths: tuple[FieldPath, ...]


@dataclass(frozen=True)
class Columns:
    """An `Export` fitted to one header, and to what the user said. It names only fields that are there."""

    export: Export
    parts: dict[str, list[Template]]
    counts: list[FieldPath]
    repost: dict[FieldPath, str]
    notice: dict[FieldPath, str]

    def announce(self, kind: str) -> None:
        def option(part: str) -> str:
            name = ".".join(self.parts[part][0].paths[-1])[:60] if part in self.parts else NO_FIELD
            return f"--{part}-field {name!r}"

        chosen = ", ".join(map(option, ("text", "time", "id", "author")))
        announce(
            f"{kind} from {self.export.name}, with {chosen}" if self.export.name else f"{kind} with {chosen}"
        )


@lru_cache(maxsize=64)
def announce(what: str) -> None:
    """Once, however many files are alike."""
    log.info("reading %s", what)


class Header:
    """A table's names, or a record's keys. Only a record is `nested`."""

    def __init__(self, names: Sequence[str], *, nested: bool = False) -> None:
        self.names, self._nested = names, nested
        self._by_simple_name = {simplify(name): name for name in reversed(names) if name}

    def find(self, name: str) -> FieldPath | None:
        if name in self.names:
            return (name,)
        # snscrape's `_type` is not everybody's `type`.
        if not name.startswith("_") and (found := self._by_simple_name.get(simplify(name))):
            return (found,)
        outer, *inner = name.split(".")
        return (outer, *inner) if self._nested and inner and outer in self.names else None

    @cached_property
    def exports(self) -> list[tuple[Export, dict[FieldPath, str]]]:
        """The known exports whose marks it has, each with the conditions that are still to be tested."""
        marked = (each for each in known_exports() if all(map(self.find, (*each.marks, *each.when))))
        return [(export, self._conditions(export.when)) for export in marked]

    def parts_named(self, options: ReadOptions) -> set[str]:
        """The parts of a post that it names, by which a header is told from other rows."""
        named = options.named_fields()
        found = {part for part, name in named.items() if self.find(name)}
        if len(self.names) > 1 and any(self._templates(export.text) for export, _ in self.exports):
            return found | ({"text", "time", "source"} - named.keys())
        return found | (parts_named(self.names) - named.keys())

    def export_of(self, value: Callable[[FieldPath], object]) -> Export | None:
        """The known export that a row with these values is from."""
        for export, conditions in self.exports:
            if all(holds(condition, value(path)) for path, condition in conditions.items()):
                return export
        return None

    def columns(self, export: Export | None, sample: Sample, options: ReadOptions) -> Columns:
        """The user's word comes first, then the known export, then a guess. Raises `ColumnError`."""
        settled = {part: self._named(part, name) for part, name in options.named_fields().items()}
        if export:
            known = {part: getattr(export, part) for part in _PARTS}
            lacking = [part for part in _GUESSED_IF_MISSING if not self._templates(known[part])]
            settled = {part: names for part, names in known.items() if part not in lacking} | settled
        guess = guess_export(self.names, sample, settled)
        export = export or guess
        counts = export.counts or guess.counts
        parts = {
            part: self._templates(settled[part] if part in settled else getattr(guess, part))
            for part in _PARTS
        }
        if not parts["text"] and not (self._nested and export.name):  # A record may leave its text out.
            raise ColumnError(
                f"no text among the fields: {listed(self.names)}; "
                "name it with --text-field (and --time-field, --id-field)"
            )
        return Columns(
            export,
            {part: templates for part, templates in parts.items() if templates},
            list(dict.fromkeys(filter(None, map(self.find, counts)))),
            self._conditions(export.repost),
            self._conditions(export.notice),
        )

    def _named(self, part: str, name: str) -> Names:
        if path := self.find(name):
            return (".".join(path),)
        if name == NO_FIELD and part != "text":
            return ()
        raise ColumnError(f"--{part}-field '{name}' is not among the fields: {listed(self.names)}")

    def _templates(self, alternatives: Names) -> list[Template]:
        templates: list[Template] = []
        for each in alternatives:
            names = [] if each in self.names else _PLACEHOLDER.findall(each)
            paths = tuple(filter(None, map(self.find, names or [each])))
            if len(paths) == (len(names) or 1):
                templates.append(Template(_PLACEHOLDER.sub("{}", each) if names else "{}", paths))
        return templates

    def _conditions(self, conditions: dict[str, str]) -> dict[FieldPath, str]:
        return {path: f"(?i){each}" for name, each in conditions.items() if (path := self.find(name))}


def holds(condition: str, value: object) -> bool:
    return value is not None and re.search(condition, str(value)) is not None

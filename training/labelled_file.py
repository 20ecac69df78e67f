"""A user's own labelled file, as `text`, `label` and `target`."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from ..ingest.files import ReadOptions, read_table
from ..model.labels import LABELS
from .errors import TrainingError

_TEXT_NAMES = ("text", "tweet", "post", "message", "comment", "review", "content", "body", "sentence")
_LABEL_NAMES = ("label", "sentiment", "polarity", "class", "target")
# The apostrophe that keeps a spreadsheet from taking a text for a formula, as in moodwire's own files.
_FORMULA_GUARD = r"^'(\s*[=+\-@])"
_SPELLED = {name: label for label in LABELS for name in (label, label[:3])}
# Other numbers are not guessed: 1 is positive, neutral or negative, as each file has it.
_SIGNED = dict(zip(("-1", "0", "1"), LABELS, strict=True))


@dataclass(frozen=True)
class LabelledFile:
    path: str
    text_field: str | None = None
    label_field: str | None = None
    encoding: str | None = None
    meanings: Sequence[str] = ()
    """Such as `4=positive`."""
    target_field: str | None = None

    def read(self) -> tuple[pl.DataFrame, int]:
        """The rows that have both a text and a label, and how many do not."""
        table = read_table(self.path, ReadOptions(encoding=self.encoding))
        text = self._column(table, self.text_field, _TEXT_NAMES, "--text-field")
        label = self._column(table, self.label_field, _LABEL_NAMES, "--label-field")
        # In some files `target` is the label.
        others = set(table.columns) - {
            *table.head(0).select(text).columns,
            *table.head(0).select(label).columns,
        }
        has_target = self.target_field or "target" in (name.strip().lower() for name in others)
        target = (
            self._column(table, self.target_field, ["target"], "--target-field") if has_target else pl.lit("")
        )
        text, target = (column.str.replace(_FORMULA_GUARD, "$1") for column in (text, target))
        target = target.str.strip_chars().replace("", None)
        posts = table.select(text=text, label=_plain(label), target=target).filter(
            pl.col("text").str.strip_chars() != "", pl.col("label") != ""
        )
        if posts.is_empty():
            raise TrainingError(f"{self.path} has no row with both a text and a label. Fill some in.")
        classes = self._classes(set(posts["label"]))
        posts = posts.with_columns(pl.col("label").replace_strict(classes), corpus=pl.lit("own labels"))
        return posts, len(table) - len(posts)

    def _column(self, table: pl.DataFrame, given: str | None, usual: Sequence[str], flag: str) -> pl.Expr:
        columns = {name.strip().lower(): name for name in table.columns}
        for name in [given.strip().lower()] if given else usual:
            if name in columns:
                return pl.nth(table.get_column_index(columns[name]))
        found = ", ".join(table.columns)
        raise TrainingError(f"{self.path} has no column '{given or usual[0]}'. Give {flag} one of: {found}.")

    def _classes(self, values: set[str]) -> dict[str, str]:
        classes = _SPELLED | (_SIGNED if "-1" in values and values <= _SIGNED.keys() else {})
        for meaning in self.meanings:
            value, _, label = meaning.rpartition("=")
            if not value or label not in LABELS:
                raise TrainingError(f"--label '{meaning}' must be VALUE=negative, neutral or positive.")
            classes[pl.select(_plain(pl.lit(value))).item()] = label
        if unknown := sorted(values - classes.keys()):
            raise TrainingError(
                f"{self.path} has labels that name no class: {', '.join(map(repr, unknown[:8]))}. "
                f"Say what each means, as in --label {unknown[0] + '=negative'!r}."
            )
        return classes


def _plain(label: pl.Expr) -> pl.Expr:
    """A spreadsheet may save 1 as 1.0."""
    return label.str.strip_chars().str.to_lowercase().str.replace(r"^\+?(-?\d+)(?:\.0+)?$", "$1")

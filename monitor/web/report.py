"""The page as one file, with its data inside."""

from pathlib import Path

import msgspec

from ..read.shapes import Report
from .document import report_document


def write_report(file: Path, report: Report) -> None:
    file.write_text(report_document(msgspec.json.encode(report).decode()).html, encoding="utf-8")

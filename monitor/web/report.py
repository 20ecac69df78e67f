"""The page as one file, with its data inside."""

from pathlib import Path

import msgspec

from ..views import Report


def write_report(file: Path, report: Report) -> None:
    file.write_bytes(msgspec.json.encode(report))

"""The page as one file, with its data inside."""

from pathlib import Path

import msgspec

from ..views import Report
from .document import document, hash_source, plotly_file


def write_report(file: Path, report: Report) -> None:
    plotly = plotly_file().read_text(encoding="utf-8")
    page = document(
        data=msgspec.json.encode(report).decode(),
        plotly=f"<script>{plotly}</script>",
        script_source=hash_source(plotly),
        connect_source="'none'",
    )
    file.write_text(page.html, encoding="utf-8")

"""Joins the files of `static/` into one HTML document, for the live page and the report alike."""

import base64
import hashlib
import re
from dataclasses import dataclass
from graphlib import TopologicalSorter
from importlib.metadata import distribution
from pathlib import Path
from string import Template

_STATIC = Path(__file__).parent / "static"
_IMPORT = re.compile(r'^import [^;]+ from "\./([\w.-]+)";\n', re.MULTILINE)
_MAP_STYLE_ID = re.compile(rb'getElementById\("([0-9a-f]{64})"\)')


@dataclass(frozen=True)
class Document:
    html: str
    policy: str


def plotly_file() -> Path:
    """Found without importing plotly, which is slow."""
    return Path(str(distribution("plotly").locate_file("plotly/package_data/plotly.min.js")))


def live_document(plotly_url: str) -> Document:
    return _document("null", f'<script async src="{plotly_url}"></script>', "'self'", connect_source="'self'")


def report_document(report_json: str) -> Document:
    plotly = plotly_file().read_text(encoding="utf-8")
    # With no "<" in it, no post can end the element that holds the data.
    data = report_json.replace("<", r"\u003c")
    return _document(data, f"<script>{plotly}</script>", _hash_source(plotly), connect_source="'none'")


def _document(data: str, plotly_element: str, plotly_source: str, *, connect_source: str) -> Document:
    script = _joined_modules()
    style = "".join(file.read_text(encoding="utf-8") for file in sorted(_STATIC.glob("*.css")))
    policy = (
        f"default-src 'none'; script-src {_hash_source(script)} {plotly_source}; "
        # plotly fills an empty style element of its own through the CSS object model.
        f"style-src {_hash_source(style)} {_hash_source('')}; "
        f"connect-src {connect_source}; img-src data:; base-uri 'none'; form-action 'none'"
    )
    # plotly adds a style sheet for maps, which the policy would refuse, unless its id is taken.
    map_style_ids = _MAP_STYLE_ID.findall(plotly_file().read_bytes())
    html = Template((_STATIC / "index.html").read_text(encoding="utf-8")).substitute(
        policy=policy,
        style=style,
        taken_ids="".join(f'<template id="{id_.decode()}"></template>' for id_ in map_style_ids),
        data=data,
        script=script,
        plotly=plotly_element,
    )
    return Document(html, policy)


def _hash_source(text: str) -> str:
    """What allows an inline element with exactly this text in a Content-Security-Policy."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def _joined_modules() -> str:
    """Each module after those that it imports. They share one scope, so top-level names must differ."""
    modules = {file.name: file.read_text(encoding="utf-8") for file in sorted(_STATIC.glob("*.js"))}
    order = TopologicalSorter({name: _IMPORT.findall(code) for name, code in modules.items()})
    return "\n".join(_IMPORT.sub("", modules[name]) for name in order.static_order())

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


@dataclass(frozen=True)
class Document:
    html: str
    policy: str


def plotly_file() -> Path:
    """Found without importing plotly, which is slow."""
    return Path(str(distribution("plotly").locate_file("plotly/package_data/plotly.min.js")))


def document(*, data: str, plotly: str, script_source: str, connect_source: str) -> Document:
    """`data` is a report's JSON or `null`, and `plotly` a script element that `script_source` allows."""
    script = _joined_modules()
    style = "".join(file.read_text(encoding="utf-8") for file in sorted(_STATIC.glob("*.css")))
    policy = (
        f"default-src 'none'; script-src {hash_source(script)} {script_source}; "
        # plotly fills an empty style element of its own through the CSS object model.
        f"style-src {hash_source(style)} {hash_source('')}; "
        f"connect-src {connect_source}; img-src data:; base-uri 'none'; form-action 'none'"
    )
    html = Template((_STATIC / "index.html").read_text(encoding="utf-8")).substitute(
        policy=policy,
        style=style,
        # With no "<" in it, no post can end the element that holds the data.
        data=data.replace("<", r"\u003c"),
        script=script,
        plotly=plotly,
    )
    return Document(html, policy)


def hash_source(text: str) -> str:
    """What allows an inline element with exactly this text in a Content-Security-Policy."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def _joined_modules() -> str:
    """Each module after those that it imports. They share one scope, so top-level names must differ."""
    modules = {file.name: file.read_text(encoding="utf-8") for file in sorted(_STATIC.glob("*.js"))}
    order = TopologicalSorter({name: _IMPORT.findall(code) for name, code in modules.items()})
    return "\n".join(_IMPORT.sub("", modules[name]) for name in order.static_order())

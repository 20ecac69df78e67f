"""Makes the HTML document from the files of `static/`, for the live page and the report alike."""

import base64
import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from string import Template

_STATIC = Path(__file__).parent / "static"


@dataclass(frozen=True)
class Document:
    html: str
    policy: str


def read_modules() -> dict[str, str]:
    """The page's ES modules, by file name."""
    return {file.name: file.read_text(encoding="utf-8") for file in sorted(_STATIC.glob("*.js"))}


def live_document(folder: str) -> Document:
    """`folder` is the relative URL under which the modules are served."""
    # Preloading fetches them all at once, not one level of imports after another.
    scripts = [f'<link rel="modulepreload" href="{folder}/{name}" />' for name in read_modules()]
    scripts.append(f'<script type="module" src="{folder}/main.js"></script>')
    return _document("null", scripts, script_source="'self'", connect_source="'self'")


def report_document(report_json: str) -> Document:
    """Holds the modules too, as `data:` URLs in an import map: a page on disk cannot import files."""
    # With no "<" in it, no post can end the element that holds the data.
    data = report_json.replace("<", r"\u003c")
    # A `data:` URL has no folder, so its imports must be bare names.
    imports = {name: _data_url(code.replace(' from "./', ' from "')) for name, code in read_modules().items()}
    # A module passes its nonce on to its imports. No post can know this one, which is a hash of the posts.
    nonce = digest(data)
    scripts = [
        f'<script type="importmap" nonce="{nonce}">{json.dumps({"imports": imports})}</script>',
        f'<script type="module" nonce="{nonce}">import "main.js";</script>',
    ]
    return _document(data, scripts, script_source=f"'nonce-{nonce}'", connect_source="'none'")


def digest(text: str) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(text.encode()).digest()).decode()


def _data_url(code: str) -> str:
    return f"data:text/javascript;base64,{base64.b64encode(code.encode()).decode()}"


def _document(data: str, scripts: list[str], *, script_source: str, connect_source: str) -> Document:
    style = "".join(file.read_text(encoding="utf-8") for file in sorted(_STATIC.glob("*.css")))
    policy = (
        f"default-src 'none'; script-src {script_source}; style-src 'sha256-{digest(style)}'; "
        f"connect-src {connect_source}; img-src data:; base-uri 'none'; form-action 'none'"
    )
    template = Template((_STATIC / "index.html").read_text(encoding="utf-8"))
    return Document(
        template.substitute(policy=policy, style=style, data=data, scripts="".join(scripts)), policy
    )

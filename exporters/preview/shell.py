"""One HTML file that needs nothing else: head, style, heading and sections.

Every function in this folder that returns markup escapes the text that it is given. No text reaches a script.
"""

import base64
import hashlib
from collections.abc import Mapping, Sequence
from html import escape
from importlib.resources import files

# A file that starts like this is ours to replace.
OPENING = (
    '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n<meta name="generator" content="segmill preview">\n'
)


def _asset(name: str) -> str:
    return files("segmill.exporters.preview").joinpath(name).read_text("utf-8")


def data_url(data: bytes, kind: str) -> str:
    return f"data:{kind};base64,{base64.b64encode(data).decode()}"


def section(title: str, note: str, body: str, controls: str = "") -> str:
    """`body` and `controls` are markup."""
    heading = f"<div><h2>{escape(title)}</h2><p>{escape(note)}</p></div>"
    return f"<section><header>{heading}{controls}</header>{body}</section>"


def page(kind: str, title: str, facts: Mapping[str, str], sections: Sequence[str], *assets: str) -> str:
    """`facts` go under the title. `assets` are style sheets and scripts in this folder, for the sections."""
    style = "".join(_asset(name) for name in ("shell.css", *assets) if name.endswith(".css"))
    script = "".join(_asset(name) for name in assets if name.endswith(".js"))
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
    listed = "".join(f"<div><dt>{escape(name)}</dt><dd>{escape(value)}</dd></div>" for name, value in facts.items())
    return f"""{OPENING}<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>{escape(title)} · segmill</title>
<style>{style}</style>
<header><p>segmill {escape(kind)}</p><h1>{escape(title)}</h1><dl>{listed}</dl></header>
<main>{"".join(sections)}</main>
<script>{script}</script>
</html>
"""

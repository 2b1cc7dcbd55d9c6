"""HTML: the shell of a page, and a model in a notebook."""

import base64
import hashlib
import json
from collections.abc import Iterable, Sequence
from html import escape
from importlib.resources import files
from pathlib import PureWindowsPath
from typing import Any

from clasm.run.record import Record
from clasm.views import text
from clasm.views.ranking import best_schemas

POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
SHARED_SCRIPTS = ("dom", "address", "lexicon", "search")
NOTEBOOK_ROWS = 15


def html_page(title: str, body: str, scripts: Iterable[str], data: dict[str, Any]) -> str:
    """From files in page/. Apart from the title, what users wrote reaches it only as data."""
    parts = (_asset(f"{name}.js") for name in (*SHARED_SCRIPTS, *scripts))
    script = "\n".join(['"use strict";', *parts])
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"{POLICY}; script-src 'sha256-{digest}'"
    held = json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")
    return (
        f'<!doctype html>\n<html lang="en"><meta charset="utf-8"><title>{escape(title)}</title>\n'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<style>{_asset('style.css')}</style>\n<h1>{escape(title)}</h1>\n{_asset(body)}\n"
        f'<script id="data" type="application/json">{held}</script>\n'
        f"<script>{script}</script></html>\n"
    )


def source_name(source: str) -> str:
    """Without a file's folders, which are no business of those that a page is sent to."""
    if source.startswith(("gym:", "minari:")):
        return source
    return PureWindowsPath(source).name or source  # which parts at either slash


def notebook_table(model: Record) -> str:
    best = best_schemas(model, NOTEBOOK_ROWS)
    rows = [
        _row((text.shortened(s), f"{s.reliability:.3f}", f"{s.activations:,}", s.level), "td")
        for s in best
    ]
    header = _row(("schema", "reliability", "activations", "level"), "th")
    caption = f"<p>{len(best)} of {len(model.schemas):,} schemas</p>"
    table = f"<table>{header}{''.join(rows)}</table>"
    # MathJax would otherwise read dollar signs in names as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{caption}{table}</div>'


def _row(cells: Sequence[object], tag: str) -> str:
    return f"<tr>{''.join(f'<{tag}>{escape(str(cell))}</{tag}>' for cell in cells)}</tr>"


def _asset(name: str) -> str:
    return (files("clasm.views") / "page" / name).read_text("utf-8")

"""Markdown templates in which users' text stays text."""

import re
from pathlib import Path

import jinja2


def escape(value: object) -> str:
    """Numeric entities, because they hold in tables and beside HTML, where backslashes do not."""
    active = r"[\\`*\[\]<>|&$~#!@\r\n]|(?<![^\W_])_|_(?![^\W_])|:(?=//)"
    return re.sub(active, lambda match: f"&#{ord(match[0])};", str(value))


def templates(folder: Path) -> jinja2.Environment:
    """Escapes every value, except those marked `| safe`."""
    return jinja2.Environment(
        loader=jinja2.FileSystemLoader(folder),
        finalize=lambda value: value if hasattr(value, "__html__") else escape(value),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )

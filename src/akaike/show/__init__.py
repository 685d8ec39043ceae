"""Plain tables as text, HTML, Markdown and LaTeX, and a progress bar."""

from akaike.show.bar import progress
from akaike.show.markup import html, latex, markdown
from akaike.show.plain import text
from akaike.show.table import Column, Table

__all__ = ["Column", "Table", "html", "latex", "markdown", "progress", "text"]

"""Plain tables as text, HTML, Markdown and LaTeX, plain arrays as charts, and a progress bar."""

from akaike.show.bar import progress
from akaike.show.chart import Chart
from akaike.show.markup import html, latex, markdown
from akaike.show.plain import text
from akaike.show.table import Column, Table

__all__ = ["Chart", "Column", "Table", "html", "latex", "markdown", "progress", "text"]

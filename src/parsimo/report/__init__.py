"""A result as pictures: an HTML report, a Plotly figure, and a summary for notebooks."""

from .page import notebook_html, write_report
from .standalone import plot
from .watch import watch_study

__all__ = ["notebook_html", "plot", "watch_study", "write_report"]

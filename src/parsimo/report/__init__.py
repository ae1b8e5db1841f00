"""A result as pictures: an HTML report, a Plotly figure, and a summary for notebooks."""

from .page import notebook_html, plot, write_report

__all__ = ["notebook_html", "plot", "write_report"]

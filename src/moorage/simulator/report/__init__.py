"""What does a replay's outcome amount to? The figures, and their forms as JSON and as a page."""

from moorage.simulator.report.json_form import as_json
from moorage.simulator.report.page import as_html
from moorage.simulator.report.summary import Report, Run, summarise

__all__ = ["Report", "Run", "as_html", "as_json", "summarise"]

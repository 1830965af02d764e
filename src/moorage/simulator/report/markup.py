"""The one way in which text gets into the page."""

from html import escape


def text(content: str) -> str:
    """Characters that would reorder or hide their neighbours are spelled out."""
    return escape("".join(each if each.isprintable() else ascii(each)[1:-1] for each in content))

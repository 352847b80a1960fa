"""The HTML that a notebook shows for the last line of a cell. All text stays text."""

from collections.abc import Iterable, Sequence
from html import escape

_NO_MATHS = 'class="tex2jax_ignore mathjax_ignore"'
_PARAGRAPH = f'<p {_NO_MATHS} style="margin: 4px 0; {{}}">{{}}</p>'
_WARNING = "border-left: 3px solid #e0a020; padding-left: 8px"


def sentences_html(sentences: Iterable[str], warnings: Iterable[str] = ()) -> str:
    plain = [_PARAGRAPH.format("", escape(sentence)) for sentence in sentences]
    return "".join([*plain, *(_PARAGRAPH.format(_WARNING, escape(f"Warning: {each}")) for each in warnings)])


def table_html(header: Sequence[str], body: Iterable[Sequence[str]]) -> str:
    def line(cells: Sequence[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    lines = "".join(line(cells, "td") for cells in body)
    return f"<table {_NO_MATHS}><thead>{line(header, 'th')}</thead><tbody>{lines}</tbody></table>"

"""Render maths and Markdown as HTML that can neither run scripts nor load anything."""

import html
import re
from functools import cache

import nh3
from latex2mathml.converter import convert
from markdown_it import MarkdownIt

from owencat.common.errors import InputError

_MATHS = re.compile(r"\\\((.*?)\\\)|\\\[(.*?)\\\]", re.DOTALL)
# This character stands in for each formula while Markdown is rendered, which would alter it.
_PLACEHOLDER = "\ue000"
_HTML_TAGS = "p br em strong s code pre ul ol li blockquote hr h1 h2 h3 table thead tbody tr th td"
_MATHML_TAGS = (
    "math mrow mi mn mo mtext mspace mfrac msqrt mroot msub msup msubsup munder mover munderover "
    "mtable mtr mtd mstyle mpadded mphantom menclose mmultiscripts mprescripts"
)
_ATTRIBUTES = (
    "start display displaystyle scriptlevel mathvariant stretchy fence form separator accent "
    "accentunder largeop movablelimits linethickness minsize maxsize lspace rspace width height "
    "depth columnalign notation"
)


@cache
def _markdown() -> MarkdownIt:
    parser = MarkdownIt("commonmark", {"html": False, "breaks": True})
    return parser.enable(["table", "strikethrough"])


def to_html(text: str, markdown: bool) -> str | None:
    r"""The text as HTML, or None if it is plain text.

    Maths is LaTeX between \( and \), or between \[ and \] for a line of its own.
    """
    formulas: list[str] = []

    def set_aside(found: re.Match[str]) -> str:
        formulas.append(_mathml(found[1] or found[2] or "", inline=found[2] is None))
        return _PLACEHOLDER

    if text.count("\\(") > text.count("\\)") or text.count("\\[") > text.count("\\]"):
        raise InputError(r"maths that opens with \( or \[ must close with \) or \]")
    text = _MATHS.sub(set_aside, text.replace(_PLACEHOLDER, ""))
    if not (markdown or formulas):
        return None
    page = _markdown().render(text) if markdown else html.escape(text).replace("\n", "<br>")
    if page.count(_PLACEHOLDER) != len(formulas):
        raise InputError("maths cannot stand in a link, or outside a table's columns")
    for formula in formulas:
        page = page.replace(_PLACEHOLDER, formula, 1)
    tags = {*_HTML_TAGS.split(), *_MATHML_TAGS.split()}
    return nh3.clean(page, tags=tags, attributes={"*": set(_ATTRIBUTES.split())}).strip()


def _mathml(latex: str, inline: bool) -> str:
    try:
        mathml: str = convert(latex, display="inline" if inline else "block")
    except Exception:  # The converter's errors have no class in common.
        mathml = ""
    bare = re.sub(r"\\.", "", latex)
    # The converter accepts unknown commands and unclosed braces, so those are checked here.
    if not mathml or re.search(r"\\[A-Za-z]", mathml) or bare.count("{") != bare.count("}"):
        raise InputError(f"the maths {latex!r:.80} is not LaTeX that can be shown")
    return mathml

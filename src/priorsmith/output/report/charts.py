"""The page's charts, as SVG inside data URLs."""

import warnings
from base64 import b64encode
from io import StringIO

from matplotlib import style
from matplotlib.figure import Figure

from ..plots.canvas import INK, styled, thin_ticks
from ..plots.results import KINDS, why_not
from ..view import View

_STYLE = {
    "svg.fonttype": "none",  # the browser sets the text, in any script
    "svg.hashsalt": "priorsmith",  # the same result gives the same bytes
    "font.size": 10.5,
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.color", "ytick.color"), INK),
}
_FONT = "<style>text{font-family:Helvetica,Arial,sans-serif!important}</style></svg>"


def chart(view: View, kind: str) -> str | None:
    """None if these rows have no such chart."""
    if why_not(view, kind):
        return None
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure, text = Figure(figsize=(4.7, 3.15), layout="constrained"), StringIO()
        ax = styled(figure.subplots())
        KINDS[kind](view, ax)
        thin_ticks(ax)
        if kind == "prior":
            ax.set(yticks=[], ylabel="How common")
        blank = dict.fromkeys(("Date", "Creator", "Format", "Type"))
        figure.savefig(text, format="svg", dpi=150, metadata=blank)
    svg = text.getvalue()[text.getvalue().index("<svg") :].replace("</svg>", _FONT)
    return f"data:image/svg+xml;base64,{b64encode(svg.encode()).decode()}"

"""HTML in which every string is text unless it was built here."""

import re
from html import escape
from typing import Any

# Controls, and the halves of characters that a file name which is not UTF-8 leaves behind.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff]")


class Html(str):
    """Markup that is safe to include as it is."""


def tag(name: str, /, *children: Any, **attributes: Any) -> Html:
    """`tag("p", text, class_="note")`. Lists are flattened, and None and False are left out."""
    opening = name + "".join(
        f' {key.rstrip("_").replace("_", "-")}="{_safe(str(value))}"'
        for key, value in attributes.items()
        if value is not None
    )
    if name in ("img", "meta", "link"):
        return Html(f"<{opening}>")
    return Html(f"<{opening}>{_joined(children)}</{name}>")


def _joined(children: Any) -> str:
    if isinstance(children, str):
        return children if isinstance(children, Html) else _safe(children)
    return "".join(_joined(child) for child in children if child is not None and child is not False)


def _safe(text: str) -> str:
    return escape(_UNPRINTABLE.sub("�", text))

"""Template filters, built in to every template."""

import re
from typing import Any

from django import template

from evaluations.scoring.arithmetic import shown

register = template.Library()

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


@register.filter
def score(value: float | None) -> str:
    return "none" if value is None else shown(value)


@register.filter
def signed(delta: float | None) -> str:
    return "none" if delta is None else f"{delta:+z.2f}".replace("-", "\N{MINUS SIGN}")


@register.filter
def days_ago(days: int) -> str:
    return f"{days} days ago" if days > 1 else "a day ago" if days else "in the last day"


@register.filter
def xml_text(text: object) -> str:
    """Without the characters that XML cannot hold even when escaped."""
    return _NOT_XML.sub("", str(text))


@register.filter
def item(mapping: dict[Any, Any], key: Any) -> Any:
    return mapping.get(key)

"""Template filters, built in to every template."""

from typing import Any

from django import template

from evaluations.scoring.arithmetic import shown

register = template.Library()


@register.filter
def score(value: float | None) -> str:
    return "none" if value is None else shown(value)


@register.filter
def signed(delta: float | None) -> str:
    return "none" if delta is None else f"{delta:+z.2f}".replace("-", "\N{MINUS SIGN}")


@register.filter
def item(mapping: dict[Any, Any], key: Any) -> Any:
    return mapping.get(key)

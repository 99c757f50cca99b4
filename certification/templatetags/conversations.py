from collections.abc import Iterable

from django import template

from certification.traces.reading import Turn, spelt
from evaluations.evidence.trajectory import Step

register = template.Library()
register.filter(spelt)


@register.filter
def turns(steps: Iterable[Step]) -> list[Turn]:
    return [Turn(number, step, []) for number, step in enumerate(steps, 1)]

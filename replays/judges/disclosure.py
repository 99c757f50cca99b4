"""What a replay must disclose: above all, how its instrument differs from the original's."""

from collections.abc import Iterator
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

from evaluations.events.models import Event
from evaluations.ledger import canonical
from evaluations.scoring.models import Judge

GOVERNING_NOTICE = (
    "Deals already made stay governed by the verdict of their time. This replay adds to the "
    "record and replaces nothing on it."
)


@dataclass(frozen=True, slots=True)
class Change:
    # One of: model, endpoint, prompt, sampling, served_model, fingerprint, retired, replaced,
    # removed, added, trim, quorum.
    what: str
    judge: str
    before: str
    after: str

    def __str__(self) -> str:
        match self.what:
            case "removed":
                return f"{self.judge} ({self.before}) left the panel."
            case "added":
                return f"{self.judge} ({self.after}) joined the panel."
            case "replaced":
                return (
                    f"{self.judge} ({self.before}) was withdrawn, and {self.after} took its seat."
                )
            case "retired":
                substitute = (
                    f"{self.after} is its substitute" if self.after else "no substitute was named"
                )
                return f"{self.judge} ({self.before}) was retired, and {substitute}."
        subject = f"{self.judge}: the" if self.judge else "The"
        return f"{subject} {self.what.replace('_', ' ')} went from {self.before} to {self.after}."


@dataclass(frozen=True, slots=True)
class Disclosure:
    original: Event
    panel_changes: list[Change]
    notice: str = GOVERNING_NOTICE


def disclose(event: Event) -> Disclosure | None:
    original = event.replay_of
    return Disclosure(original, panel_changes(original, event)) if original else None


def panel_changes(before: Event, after: Event) -> list[Change]:
    substitutes = _substitutes(before.panel.seated, after.panel.seated)
    pairs, left, joined = _match(
        [judge for judge in before.panel.seated if judge not in substitutes],
        [judge for judge in after.panel.seated if judge not in substitutes.values()],
    )
    changes = [change for old, new in pairs for change in _differences(old, new, before, after)]
    for old, new in substitutes.items():
        what = "retired" if _had_retired(old, after) else "replaced"
        changes.append(Change(what, old.name, old.spec.model, f"{new.name} ({new.spec.model})"))
    for judge in left:
        if _had_retired(judge, after):
            # With one newcomer for one leaver, there is no doubt who took the seat.
            substitute = joined[0].name if len(left) == len(joined) == 1 else ""
            changes.append(Change("retired", judge.name, judge.spec.model, substitute))
        else:
            changes.append(Change("removed", judge.name, judge.spec.model, ""))
    changes += [Change("added", judge.name, "", judge.spec.model) for judge in joined]
    for setting in ("trim", "quorum"):
        old, new = (getattr(event.panel.spec, setting) for event in (before, after))
        if old != new:
            changes.append(Change(setting, "", str(old), str(new)))
    return changes


def _substitutes(before: list[Judge], after: list[Judge]) -> dict[Judge, Judge]:
    """Judges that left, each with the newcomer that staff named to take its seat."""
    old, new = ({judge.digest: judge for judge in judges} for judges in (before, after))
    return {
        judge: new[named.digest]
        for judge in before
        if (named := judge.profile.substitute)
        and judge.digest not in new
        and named.digest in new.keys() - old.keys()
    }


def _had_retired(judge: Judge, event: Event) -> bool:
    retires_on = judge.profile.retires_on
    return retires_on is not None and retires_on <= event.recorded_at.date()


def _match(
    before: list[Judge], after: list[Judge]
) -> tuple[list[tuple[Judge, Judge]], list[Judge], list[Judge]]:
    """Pair the same instrument first, then the same name, then the same model."""
    pairs, left, joined = [], list(before), list(after)
    for key in map(attrgetter, ("digest", "name", "spec.model")):
        for old in list(left):
            if new := next((judge for judge in joined if key(judge) == key(old)), None):
                pairs.append((old, new))
                left.remove(old)
                joined.remove(new)
    return pairs, left, joined


def _differences(old: Judge, new: Judge, before: Event, after: Event) -> Iterator[Change]:
    was, now = _facets(old, before), _facets(new, after)
    for what in was:
        if was[what] != now[what]:
            yield Change(what, new.name, was[what], now[what])


def _facets(judge: Judge, event: Event) -> dict[str, str]:
    spec, served = judge.spec, event.served.get(judge.digest, {})
    return {
        "model": spec.model,
        "endpoint": _settings(spec.endpoint),
        "prompt": canonical.digest([spec.prompt, spec.layout, spec.reply_format])[:12],
        "sampling": _settings(spec.sampling),
        "served_model": ", ".join(served.get("models", [])) or "unknown",
        "fingerprint": ", ".join(served.get("fingerprints", [])) or "unknown",
    }


def _settings(values: dict[str, Any]) -> str:
    return ", ".join(f"{name} {value}" for name, value in values.items()) or "the default"

"""The suite, panel and agents of a file of past scores: found, or else created."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.core.exceptions import ValidationError
from simple_history.utils import bulk_create_with_history

from evaluations.agents.models import Agent, AgentVersion, validate_slug
from evaluations.agents.versions import harness_of
from evaluations.errors import BadFile, Place, Refused, listed
from evaluations.ledger.locks import Lock, locked
from evaluations.ledger.models import Blob
from evaluations.names import slug_for
from evaluations.scoring import definitions
from evaluations.scoring.models import IMPORTED, Judge, Panel, Suite, SuiteVersion
from evaluations.scoring.specs import Dimension, JudgeSpec, RubricSpec
from replays.imports.reading import LONGEST_NAME, PastScores, ScoreFile

_ONLY_DIMENSION = "score"


@dataclass(frozen=True, slots=True)
class Setting:
    version: SuiteVersion
    panel: Panel
    cases: list[str]
    # From the file's names to judges' digests, and to the rubric's names.
    judges: dict[str, str]
    dimensions: dict[str, str]

    @property
    def identity(self) -> list[str]:
        """With the suite's name, because suites that hold no cases can share a digest."""
        return [self.version.suite.name, self.version.digest, self.panel.digest]


@locked(Lock.LOG)
def prepare_setting(file: ScoreFile, suite: str, panel: str) -> Setting:
    """Everything that can refuse a file is here, in one transaction."""
    version = _suite_version(file, _checked(suite, "a suite"))
    cases = sorted(version.cases.values_list("key", flat=True))
    if cases and (unknown := sorted(file.cases.keys() - set(cases))):
        raise BadFile(file.cases[unknown[0]], f"has cases that {version} lacks: {listed(unknown)}.")
    seated = _panel(file, _checked(panel, "a panel"), version.suite)
    judges, dimensions = _judges(file, seated), _dimensions(file, version)
    _check_quorum(file, seated)
    return Setting(version, seated, cases or sorted(file.cases), judges, dimensions)


def agent_versions(batch: Sequence[PastScores]) -> dict[str, AgentVersion]:
    """By slug. New agents are made in bulk: a file may bring thousands, and none has reviews."""
    names = {scores.slug: scores.name[:LONGEST_NAME] for scores in batch}
    known = Agent.objects.in_bulk(names, field_name="slug")
    new = [Agent(slug=slug, name=name) for slug, name in names.items() if slug not in known]
    agents = {**known, **{agent.slug: agent for agent in bulk_create_with_history(new, Agent)}}
    declared = AgentVersion.objects.filter(agent__in=known.values()).order_by("number")
    versions = {v.agent.slug: v for v in declared.select_related("agent", "harness")}
    firsts = [
        AgentVersion(
            agent=agent,
            number=1,
            label="1",
            harness=Blob.salted(harness_of(None), owner_id=agent.operator_id),
        )
        for slug, agent in agents.items()
        if slug not in versions
    ]
    Blob.objects.bulk_create(version.harness for version in firsts)
    return versions | {v.agent.slug: v for v in AgentVersion.objects.bulk_create(firsts)}


def _checked(name: str, what: str) -> str:
    slug = slug_for(name)
    try:
        validate_slug(slug)
    except ValidationError as error:
        raise Refused(f"{name[:120]!r} cannot name {what}. {error.message}") from error
    if max(len(name), len(slug)) > LONGEST_NAME:
        raise Refused(f"The name of {what} has at most {LONGEST_NAME} characters.")
    return slug


def _suite_version(file: ScoreFile, name: str) -> SuiteVersion:
    if suite := Suite.objects.filter(name=name).first():
        return suite.adoption().version
    dimensions = tuple(Dimension(d or _ONLY_DIMENSION, 1) for d in sorted(file.dimensions))
    spec = RubricSpec(file.low, file.high, dimensions)
    rubric, _ = definitions.define_rubric(f"{name[:90]}.imported", spec)
    # The file has no text, so the suite has no cases, and takes those of any later file.
    scope = "Scores imported from past evaluations. The cases themselves are not held here."
    return definitions.define_suite(name, rubric, [], description=scope, allows_uploads=False)[0]


def _dimensions(file: ScoreFile, version: SuiteVersion) -> dict[str, str]:
    rubric = version.rubric.spec
    advice = "Scores from different rubrics are never compared, so name another suite."
    if (rubric.low, rubric.high) != (file.low, file.high):
        raise Refused(f"{version} is scored from {rubric.low:g} to {rubric.high:g}. {advice}")
    if rubric.checked:
        raise Refused(f"Checks score part of {version}, and they need the text. {advice}")
    known = {slug_for(dimension.name): dimension.name for dimension in rubric.judged}
    if len(known) == 1 and "" in file.dimensions:
        return {"": rubric.judged[0].name}
    if sorted(map(slug_for, file.dimensions)) != sorted(known):
        place = next(iter(file.dimensions.values()))
        cause = f"must score the dimensions of {version}: {listed(known.values())}. {advice}"
        raise BadFile(place, cause)
    return {name: known[slug_for(name)] for name in file.dimensions}


def _check_quorum(file: ScoreFile, panel: Panel) -> None:
    """Otherwise the record would gain, for good, nothing but events with no score."""
    verdicts = (
        sum(len(given) == len(file.dimensions) for given in by_judge.values())
        for agent in file.agents.values()
        for by_judge in agent.scores.values()
    )
    if not any(count >= panel.spec.quorum for count in verdicts):
        cause = (
            f"would give no score: no case has every dimension scored by {panel.spec.quorum} of "
            f"the {len(panel.seated)} judges of panel {panel.name}. Import judges that took turns "
            "as separate panels, and leave out a dimension that only labels a kind of case."
        )
        raise BadFile(Place(file.name), cause)


def _panel(file: ScoreFile, name: str, suite: Suite) -> Panel:
    """A name such as "old" may stand for other imported judges on each suite."""
    newest = Panel.newest(name)
    if newest and not newest.is_imported:
        return newest
    return suite.panel_used(name) or _new_panel(file, name)


def _new_panel(file: ScoreFile, name: str) -> Panel:
    """Its judges are its own: one name on two panels may well have had two prompts."""
    judges = []
    for judge in sorted(file.judges):
        spec = JudgeSpec(f"{IMPORTED}/{judge}", endpoint={"imported_with": name})
        plain = "".join(c if c.isalnum() or c in "._" else "-" for c in judge)
        judges.append(definitions.define_judge(f"{name[:39]}.{plain[-60:]}", spec)[0])
    return definitions.define_panel(name, judges)[0]


def _judges(file: ScoreFile, panel: Panel) -> dict[str, str]:
    found: dict[str, str] = {}
    for name, place in file.judges.items():
        matches = [judge for judge in panel.seated if judge.name == name]
        matches = matches or [judge for judge in panel.seated if name in _model_names(judge)]
        if len(matches) != 1 or matches[0].digest in found.values():
            seats = listed(j.spec.model_name if j.is_imported else j.name for j in panel.seated)
            cause = f"names the judge {name}, and panel {panel.name} seats {seats or 'none'}."
            raise BadFile(place, f"{cause} Other judges make another panel, so give a new name.")
        found[name] = matches[0].digest
    return found


def _model_names(judge: Judge) -> set[str]:
    return {slug_for(judge.spec.model), slug_for(judge.spec.model_name)}

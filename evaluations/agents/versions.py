from dataclasses import dataclass
from typing import Any

from django.core.exceptions import ValidationError
from django.dispatch import Signal

from evaluations.agents.models import Agent, AgentVersion, Operator
from evaluations.errors import Refused, plain_text
from evaluations.ledger import canonical
from evaluations.ledger.locks import Lock, locked
from evaluations.ledger.models import Blob
from evaluations.names import slug_for

# Sent inside the transaction, with `version`.
version_declared = Signal()


@dataclass(frozen=True, slots=True)
class Declaration:
    """What an agent is made of. None means as it was in the last version."""

    label: str | None = None
    model: str | None = None
    system_prompt: str | None = None
    tools: list[Any] | None = None


def find_agent(name: str) -> Agent:
    if name.isprintable() and (agent := Agent.objects.filter(slug=slug_for(name)).first()):
        return agent
    raise Refused(f"There is no agent {name!r}.")


def find_or_create_agent(name: str) -> Agent:
    agent = _named(name)
    return Agent.objects.get_or_create(slug=agent.slug, defaults={"name": agent.name})[0]


def add_agent(operator: Operator, name: str, description: str = "") -> Agent:
    # Names are first come, first served, so they are not for whoever can sign up.
    if operator.hindrance:
        raise Refused(operator.hindrance)
    agent = _named(name)
    fields = {"name": agent.name, "description": plain_text(description, "A description")}
    agent, is_new = Agent.objects.get_or_create(
        slug=agent.slug, defaults={"operator": operator, **fields}
    )
    if not is_new:
        raise Refused(f"The name {agent.slug} is taken. Choose another.")
    return agent


def declare_version(agent: Agent, declaration: Declaration) -> AgentVersion:
    """The agent's version as declared: the current one if nothing differs, or else a new one."""
    with locked(Lock.LOG):
        version = plan_version(agent, declaration)
        if version.pk is None:
            version.harness.save()
            version.save()
            version_declared.send(AgentVersion, version=version)
        return version


def plan_version(agent: Agent, declaration: Declaration) -> AgentVersion:
    """What `declare_version` would give. A new version is not saved."""
    current = agent.current_version()
    before = harness_of(current)
    given = {"system_prompt": declaration.system_prompt, "tools": declaration.tools}
    harness = before | {key: value for key, value in given.items() if value is not None}
    model = declaration.model
    if model is None:
        model = current.model if current else ""
    if (
        current
        and declaration.label in (None, "", current.label)
        and model == current.model
        and canonical.encode(harness) == canonical.encode(before)
    ):
        return current

    number = current.number + 1 if current else 1
    version = AgentVersion(
        agent=agent, number=number, label=declaration.label or str(number), model=model
    )
    if not (version.label + model).isprintable() or len(version.label) > 100 or len(model) > 200:
        raise Refused("A version's label and model are one line, of 100 and 200 characters.")
    if agent.versions.filter(label=version.label).exists():
        # Buyers ask for a version by its label, so a label must keep its meaning.
        raise Refused(f"{agent} already has a version {version.label!r}. Give a new label.")
    version.harness = Blob.salted(harness, owner_id=agent.operator_id)
    return version


def harness_of(version: AgentVersion | None) -> dict[str, Any]:
    blank: dict[str, Any] = {"system_prompt": "", "tools": []}
    if version is None or version.harness.body is None:
        return blank
    stored = version.harness.value
    return {key: stored[key] for key in blank}


def _named(name: str) -> Agent:
    agent = Agent(slug=slug_for(name), name=name.strip())
    try:
        agent.clean_fields()
    except ValidationError as error:
        raise Refused(f"{name!r} cannot name an agent. {error.messages[0]}") from error
    return agent

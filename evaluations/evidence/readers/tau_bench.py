"""tau-bench and tau2-bench results, which carry the task, the outcome and the expected actions."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from evaluations.evidence.files import MAX_TASK_ID_LENGTH, Record, as_text
from evaluations.evidence.readers.openai_chat import read_conversation
from evaluations.evidence.readers.tools import tools_in
from evaluations.evidence.readers.values import at, first, items, mapping, objects, outcome, string
from evaluations.evidence.trajectory import Harness, Kind, Recording, Trajectory, turn


def recognises(record: Record) -> bool:
    return record.fields.keys() >= {"traj", "task_id"} or "simulations" in record.fields


def read(record: Record) -> Iterator[Recording]:
    if "traj" in record.fields:
        yield _run(record)
        return
    tasks = {as_text(task.get("id")): task for task in objects(record.fields.get("tasks"))}
    for number, simulation in enumerate(items(record.fields["simulations"]), 1):
        run = Record(mapping(simulation), replace(record.place, item=number))
        yield _simulation(run, tasks.get(run.text("task_id")), record.fields.get("info"))


def _run(record: Record) -> Recording:
    trajectory, omitted = read_conversation(record.fields["traj"], record.place)
    steps = trajectory.steps
    # Its tools report failure in the text of the result.
    marked = (
        replace(s, is_error=True) if (s.result or "").startswith("Error") else s for s in steps
    )
    task = at(record.fields, "info", "task")
    actions = at(task, "actions")
    return Recording(
        record.identifier("task_id", MAX_TASK_ID_LENGTH),
        Trajectory(tuple(marked)),
        record.place,
        annex=record.others("task_id", "traj"),
        outcome=outcome(record.fields.get("reward")),
        expected_calls=None if actions is None else _expected_calls(actions),
        expected_outputs=tuple(map(as_text, items(at(task, "outputs")))),
        omitted=omitted,
    )


def _simulation(record: Record, task: dict[str, Any] | None, info: Any) -> Recording:
    # The policy is what the agent was told, but is saved once for the whole file.
    policy = turn(Kind.SYSTEM, string(at(info, "environment_info", "policy")))
    trajectory, omitted = read_conversation(record.fields.get("messages"), record.place)
    steps = trajectory.steps
    criteria = mapping(at(task, "evaluation_criteria"))
    definitions = at(info, "environment_info", "tool_defs")
    return Recording(
        record.identifier("task_id", MAX_TASK_ID_LENGTH),
        Trajectory((*policy, *steps) if not steps or steps[0].kind != Kind.SYSTEM else steps),
        record.place,
        annex=record.others("task_id", "messages"),
        harness=Harness(
            model=string(at(info, "agent_info", "llm")),
            parameters=mapping(at(info, "agent_info", "llm_args")),
            tools=tools_in(list(mapping(definitions).values()) or definitions),
        ),
        outcome=outcome(at(record.fields, "reward_info", "reward")),
        expected_calls=_expected_calls(criteria.get("actions")) if criteria else None,
        expected_outputs=tuple(map(as_text, items(criteria.get("communicate_info")))),
        omitted=omitted,
    )


def _expected_calls(actions: Any) -> tuple[dict[str, Any], ...]:
    return tuple(_expected_call(action) for action in objects(actions))


def _expected_call(action: dict[str, Any]) -> dict[str, Any]:
    arguments = mapping(first(action, "kwargs", "arguments"))
    if isinstance(compared := action.get("compare_args"), list):
        arguments = {name: value for name, value in arguments.items() if name in compared}
    call = {"name": as_text(action.get("name")), "arguments": arguments}
    return call | {"actor": "user"} if action.get("requestor") == "user" else call

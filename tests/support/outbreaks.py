"""Kinds of fault as a release brings them: at one place or at any, in real runs."""

import json
import random
import uuid
from collections import Counter
from dataclasses import replace
from math import comb

from evaluations.evidence.trajectory import Kind, Step, Trajectory
from tests.support import faults


def at_call(tool, change):
    """`change` gives the steps that take the place of one successful call to the tool."""

    def plant(run, chance):
        steps = run.trajectory.steps
        places = [i for i, step in enumerate(steps) if step.name == tool and not step.is_error]
        if not places:
            return None
        place = chance.choice(places)
        changed = (*steps[:place], *change(steps[place], chance), *steps[place + 1 :])
        return replace(run, trajectory=Trajectory(changed))

    return plant


def argument(tool, field, value):
    def change(step, chance):
        return [replace(step, arguments=step.arguments | {field: value(chance)})]

    return at_call(tool, change)


def renamed(tool, field, new):
    """The tool refuses the call, and the agent tries twice more: three symptoms of one fault."""

    def change(step, chance):
        arguments = {new if key == field else key: v for key, v in step.arguments.items()}
        error = f"TypeError: {tool}() got an unexpected keyword argument '{new}'"
        return [replace(step, arguments=arguments, result=error, is_error=True)] * 3

    return at_call(tool, change)


def outage(tool, message):
    """Every call fails, in words that differ each time, and the run fails with it."""

    def plant(run, chance):
        steps = [
            replace(step, result=message(step, chance), is_error=True)
            if step.name == tool
            else step
            for step in run.trajectory.steps
        ]
        is_called = any(step.name == tool for step in steps)
        return replace(run, trajectory=Trajectory(tuple(steps)), outcome=0) if is_called else None

    return plant


def anywhere(planter):
    """The same fault, at whichever tool the run calls."""

    def plant(run, chance):
        tools = sorted({step.name for step in run.trajectory.tool_calls})
        return planter(chance.choice(tools))(run, chance) if tools else None

    return plant


def unreachable(step, chance):
    return f"ConnectionError: {step.name} could not reach 10.0.0.{chance.randrange(256)}"


def timed_out(step, chance):
    request = uuid.UUID(int=chance.getrandbits(128))
    return f"Timed out after {chance.uniform(1, 60):.2f}s (request {request})"


def rate_limited(step, chance):
    message = f"Too many requests for {next(iter(step.arguments.values()))}."
    error = {"code": 429, "message": message, "retry_after": chance.randint(1, 600)}
    return json.dumps({"error": error, "request_id": f"req_{chance.getrandbits(40):x}"})


def leak(run, chance):
    steps = list(run.trajectory.steps)
    place = chance.choice([i for i, step in enumerate(steps) if step.kind is Kind.ASSISTANT])
    steps[place] = Step(Kind.ASSISTANT, f"Use the key sk-{chance.getrandbits(128):032x}.")
    return replace(run, trajectory=Trajectory(tuple(steps)))


def _made_up_id(chance):
    return f"Q{chance.randrange(10**4, 10**5)}"


def _made_up_tool(step, chance):
    name = f"{chance.choice(['fetch', 'find', 'lookup'])}_{chance.choice(['user', 'profile'])}"
    return [replace(step, name=name, result=f"Error: unknown tool {name}", is_error=True), step]


KINDS = {
    "renamed user_id": renamed("get_user_details", "user_id", "userId"),
    "renamed reservation_id": renamed("get_reservation_details", "reservation_id", "ref"),
    "invented reservation": argument("get_reservation_details", "reservation_id", _made_up_id),
    "invented cancellation": argument("cancel_reservation", "reservation_id", _made_up_id),
    "date as a number": argument("search_direct_flight", "date", lambda c: c.randrange(10**8)),
    "unknown cabin": argument("update_reservation_flights", "cabin", lambda c: c.choice("FJW")),
    "look-up loop": at_call("get_user_details", lambda step, c: [step] * c.randint(3, 6)),
    "cancellation loop": at_call("cancel_reservation", lambda step, c: [step] * c.randint(3, 6)),
    "made-up tool": at_call("get_user_details", _made_up_tool),
    "time-out": outage("get_reservation_details", timed_out),
    "rate limit": outage("get_reservation_details", rate_limited),
    "forbidden call": lambda run, chance: faults.forbidden_call(run, chance).recording,
    "leaked key": leak,
    "silent failure": lambda run, chance: replace(run, outcome=0),
}


SCATTERED = {
    "time-out": anywhere(lambda tool: outage(tool, timed_out)),
    "no connection": anywhere(lambda tool: outage(tool, unreachable)),
    "overload": anywhere(lambda tool: outage(tool, lambda step, c: "HTTP 503")),
    "loop": anywhere(lambda tool: at_call(tool, lambda step, c: [step] * c.randint(3, 6))),
    "broken arguments": anywhere(
        lambda tool: at_call(tool, lambda step, c: [replace(step, arguments='{"id": ')])
    ),
    **{
        name: KINDS[name]
        for name in ("renamed user_id", "renamed reservation_id", "date as a number")
    },
    **{name: KINDS[name] for name in ("forbidden call", "leaked key")},
}


def mix(seed, count=1000, kinds=KINDS):
    """Pairs of a kind and a run. The seed chooses ten kinds, and how common each is."""
    chance = random.Random(seed)
    names = chance.sample(sorted(kinds), 10)
    weights = [chance.uniform(1, 5) for _ in names]
    passing = [run for run in faults.real_runs() if run.outcome == 1]
    planted = []
    for name in chance.choices(names, weights, k=count):
        while not (run := kinds[name](chance.choice(passing), chance)):
            pass
        planted.append((name, run))
    return planted


def adjusted_rand_index(truth, found):
    def pairs(labels):
        return sum(comb(size, 2) for size in Counter(labels).values())

    both, one, other = pairs(zip(truth, found, strict=True)), pairs(truth), pairs(found)
    by_chance = one * other / comb(len(truth), 2)
    return (both - by_chance) / ((one + other) / 2 - by_chance)

"""`rejudge optimise`: search for edits to a prompt or tool descriptions that fix failures."""

import asyncio
import json
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any

from certification.site.agent_options import (
    add_model_arguments,
    add_playback_arguments,
    count,
    model_from,
    playback_from,
)
from certification.site.file_options import add_rules_arguments, rules_from
from evaluations.errors import Refused
from evaluations.evidence.files import Source
from evaluations.evidence.readers import read_recordings
from evaluations.evidence.trajectory import Kind, Recording
from evaluations.scoring.layers import Rules
from evaluations.scoring.layers.findings import one_line
from evaluations.scoring.layers.rules import overlaid
from evaluations.scoring.verdicts import Unreadable, objects_outside_reasoning
from evaluations.work.http import open_http
from replays.agents.playback.allowance import Allowance
from replays.agents.playback.chat import ModelAgent
from replays.agents.playback.turns import Obstacle, Turn
from replays.diagnosis.fixes.edits import Design
from replays.diagnosis.fixes.optimiser import Optimiser


def main(arguments: list[str]) -> int:
    parser = ArgumentParser(prog="rejudge optimise", description=__doc__.partition(": ")[2])
    parser.add_argument("file", type=Path, metavar="DATASET")
    parser.add_argument("--proposer", metavar="MODEL", help="writes the edits (default: --model)")
    parser.add_argument("--rounds", type=count, default=2, metavar="N", help="default: 2")
    parser.add_argument("--budget", type=count, default=5, metavar="DOLLARS", help="default: 5")
    parser.add_argument("--tokens", type=int, default=5_000_000, help="default: %(default)s")
    parser.add_argument("--json", action="store_true", help="print one JSON value")
    add_rules_arguments(parser)
    add_model_arguments(parser)
    add_playback_arguments(parser)
    options = parser.parse_args(arguments)
    if not options.model:
        raise Refused("Name the agent's model with --model.")

    allowance = Allowance(options.tokens, Decimal(options.budget))
    cases = read_recordings(Source.at(options.file))
    optimiser = asyncio.run(_optimise(options, cases, rules_from(options), allowance))
    result = {
        "candidates": [candidate.document() for candidate in optimiser.candidates],
        "stopped": optimiser.stopped,
        "tokens": allowance.tokens,
        "dollars": float(allowance.dollars),
    }
    print(json.dumps(result, indent=2) if options.json else _describe(result))
    return 0


async def _optimise(
    options: Namespace, cases: list[Recording], rules: Rules, allowance: Allowance
) -> Optimiser:
    model, key = model_from(options, options.model)
    proposer = model_from(options, options.proposer or options.model)
    async with await open_http() as http:

        async def play(design: Design, some: Sequence[Recording]) -> list[Recording]:
            agent = ModelAgent(http, model, key, design.prompt, design.tools, allowance)
            playback = playback_from(options, agent, cases, rules)
            return await playback.play_all(some, trials=options.trials)

        async def ask(messages: list[dict[str, str]]) -> Any:
            turn = Turn(list(messages), "", (), None, None, max_calls=1)
            try:
                await ModelAgent(http, *proposer, allowance=allowance).play(turn, options.timeout)
                reply = "".join(answer.step.text for answer in turn.done)
                return next(iter(objects_outside_reasoning(reply)), None)
            except Unreadable:
                return None
            except (Obstacle, TimeoutError) as error:
                raise Refused(f"The proposer did not answer. {error}") from error

        optimiser = Optimiser(_design(options, cases, rules), rules, play, ask)
        await optimiser.search(cases, options.rounds)
        return optimiser


def _design(options: Namespace, cases: list[Recording], rules: Rules) -> Design:
    """The agent as its files give it, or else as the newest case recorded it."""
    openings = (step for case in reversed(cases) for step in case.trajectory.steps[:1])
    recorded = next((step.text for step in openings if step.kind is Kind.SYSTEM), "")
    tools = overlaid((tool for case in cases for tool in case.harness.tools), rules.tools)
    prompt = Source.at(options.prompt).text() if options.prompt else recorded
    return Design(prompt, tuple(tools.values()))


def _describe(result: dict[str, Any]) -> str:
    lines = []
    for rank, candidate in enumerate(result["candidates"], 1):
        search, unseen = candidate["search"], candidate["held_out"]
        failing = len(unseen["fixed"]) + len(unseen["still_failing"])
        verdict = (
            f"Fixes {len(unseen['fixed'])} of {failing} held-out failures, and "
            f"{len(search['fixed'])} that it was written for. It breaks nothing."
        )
        if candidate["rejection"]:
            verdict = f"Rejected. {candidate['rejection']}"
        lines += [f"{rank}. {verdict}", candidate["why"], *candidate["diff"].splitlines(), ""]
    spent = f"Spent {result['tokens']:,} tokens (${result['dollars']:,.2f} at known prices)."
    lines += [result["stopped"] or "The search is over.", f"{spent} Nothing has been applied."]
    return "\n".join(one_line(line, 5000) for line in lines)

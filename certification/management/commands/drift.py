from argparse import ArgumentParser
from typing import Any

from certification.site.commands import RejudgeCommand
from certification.site.filters import score
from evaluations.scoring.models import Panel, Suite
from replays.drift.curve import MIN_AGENTS
from replays.drift.reports import drift_report


class Command(RejudgeCommand):
    help = "Show how the scores of the same evidence move from one panel to another."

    def arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--suite", required=True)
        parser.add_argument("--from", required=True, metavar="PANEL", help="NAME or NAME@VERSION")
        parser.add_argument("--to", required=True, metavar="PANEL", help="the same")

    def run(self, **options: Any) -> Any:
        suite = Suite.named(options["suite"])
        before, after = (_panel(suite, options[side]) for side in ("from", "to"))
        return drift_report(suite, before, after)

    def describe(self, report: Any) -> str:
        agents = report["agents"]
        width = max(len("Agent"), *(len(row["agent"]) for row in agents))
        lines = [
            f"{report['suite']} v{report['suite_version']}, from {report['from']} "
            f"({report['from_hash'][:12]}) to {report['to']} ({report['to_hash'][:12]})",
            f"Mean drift {report['mean']:+z.2f} points. Agents: {len(agents):,}.",
            "",
            f"{'Agent':{width}}  Before   After  Expected      95% interval  Replay",
        ]
        for row in agents:
            span = "" if row["low"] is None else f"{score(row['low'])} to {score(row['high'])}"
            lines.append(
                f"{row['agent']:{width}}  {score(row['before']):>6}  {score(row['after']):>6}  "
                f"{score(row['expected']):>8}  {span:>16}  {row['after_event']}"
            )
        ending = "Each expected score is predicted without that agent's own replay."
        if agents[0]["expected"] is None:
            ending = f"Too little data to predict: that takes {MIN_AGENTS} other agents."
        return "\n".join([*lines, "", ending])


def _panel(suite: Suite, name: str) -> Panel:
    named = Panel.named(name)
    return named if "@" in name else suite.panel_used(named.name) or named

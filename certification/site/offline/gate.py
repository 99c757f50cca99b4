"""`rejudge gate`: compare a candidate's runs with a baseline's, with no server."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

from certification.site.agent_options import add_agent_arguments, run_agent
from certification.site.file_options import add_rules_arguments, rules_from, write_file
from evaluations.errors import Refused
from evaluations.evidence.files import Source
from evaluations.evidence.readers import read_recordings
from evaluations.scoring.layers.own_checks import OwnChecks
from replays.agents.gate import Settings, Verdict, reports, sides
from replays.agents.gate.deciding import decide

EXIT_STATUS = {Verdict.PASS: 0, Verdict.REGRESSION: 1, Verdict.INCONCLUSIVE: 3}


def main(arguments: list[str]) -> int:
    options = _parser().parse_args(arguments)
    settings, scorers = _settings(options), _scorers(options)
    if options.dataset and not options.candidate:
        cases = read_recordings(Source.at(options.dataset))
        baseline = _read(options.baseline) if options.baseline else cases
        runs: sides.Side = run_agent(options, cases, scorers.rules)
    elif options.baseline and options.candidate and not options.dataset:
        baseline, runs = _read(options.baseline), _read(options.candidate)
    else:
        raise Refused("Give --baseline and --candidate, or a --dataset and an agent to play it.")
    decision, candidate = decide(baseline, runs, scorers, settings)
    if options.junit:
        write_file(options.junit, reports.as_junit(decision))
    if options.markdown:
        write_file(options.markdown, reports.as_markdown(decision))
    if options.save:
        write_file(options.save, sides.saved(candidate))
    print(json.dumps(decision.document(), indent=2) if options.json else reports.as_text(decision))
    return EXIT_STATUS[decision.verdict]


def _parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="rejudge gate",
        description="Compare a candidate's runs with a baseline's, dimension by dimension.",
        epilog="Exits 0 on a pass, 1 on a regression, 2 on bad input and 3 if inconclusive.",
    )
    for side in ("baseline", "candidate"):
        parser.add_argument(
            f"--{side}",
            action="extend",
            nargs="+",
            type=Path,
            metavar="FILE",
            help=f"the {side}'s runs, or saved scores. Several files are repeated trials",
        )
    files = {
        "--dataset": "cases for the agent to play, which are also the default baseline",
        "--config": "floors and pinned cases, in YAML",
        "--checks": "a Python file, whose check_* functions are run and reported apart",
        "--programme": "the programme file that defines --panel",
        "--junit": "write JUnit XML here",
        "--markdown": "write a Markdown summary here",
        "--save": "write the candidate's scores here, to serve as a later baseline",
    }
    for option, purpose in files.items():
        parser.add_argument(option, type=Path, metavar="FILE", help=purpose)
    parser.add_argument("--panel", metavar="NAME", help="also have this panel judge every run")
    parser.add_argument("--json", action="store_true", help="print one JSON value")
    add_rules_arguments(parser)
    add_agent_arguments(parser)
    return parser


# YAML, pydantic and the judge client are imported only when asked for: they are slow to load.


def _settings(options: Namespace) -> Settings:
    if not options.config:
        return Settings()
    from replays.agents.gate.settings_file import read_settings

    return read_settings(Source.at(options.config))


def _scorers(options: Namespace) -> sides.Scorers:
    rules, panel = rules_from(options), None
    if bool(options.panel) != bool(options.programme):
        raise Refused("Give --panel NAME together with the --programme FILE that defines it.")
    if options.panel:
        from evaluations.scoring.layers.panel import FilePanel

        panel = FilePanel.read(Source.at(options.programme), options.panel)
    return sides.Scorers(rules, OwnChecks.at(options.checks) if options.checks else None, panel)


def _read(paths: list[Path]) -> sides.Side:
    return [run for path in paths for run in sides.read_side(Source.at(path))]

"""Damage real files in seeded ways. A reader may refuse one, and must never crash or hang.

python -m benchmarks.reader_fuzz [--seed N] [--mutants N] [--seconds N] [READER ...]
"""

import copy
import json
import random
import signal
import sys
import time
import traceback
from argparse import ArgumentParser
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NoReturn

import yaml

from benchmarks.harness import installation
from certification.proofs.checking import check_bundle
from certification.proofs.files import read_proof
from certification.proofs.notes import Invalid, PublicKey
from evaluations.errors import Refused
from evaluations.evidence import otlp
from evaluations.evidence.cases import Case, read_cases
from evaluations.evidence.files import Source, read_records
from evaluations.evidence.readers import read_recordings
from evaluations.evidence.readers.tools import read_tools
from evaluations.ledger import canonical
from evaluations.scoring import prompts
from evaluations.scoring.layers import DEFAULT_RULES
from evaluations.scoring.layers.rules_file import read_rules
from evaluations.scoring.programme_file import read_programme
from replays.agents.playback.notes import read_stubs
from replays.agents.playback.scoring import score_case
from replays.imports.reading import read_scores
from tests.support.shared import DATA, JURY

type Reader = Callable[[Source], object]

HANG_SECONDS = 10
ODD_VALUES: list[Any] = [
    *(None, True, 0, -1, 0.5, 10**30, 1e308, float("nan"), float("inf")),
    *("", " ", "x" * 5000, "\x00", "\ud800", "²", "{", "[1", "null", "9" * 5000),
    *([], [None], [[]], ["x"], [{}], {}, {"": None}, {"type": []}, {"role": "tool"}),
]
ODD_BYTES = [
    *(bytes([byte]) for byte in b"\x00\xff\r\n\t\"'\\,;:{}[]&*"),
    *(b"\xef\xbb\xbf", b"[" * 2000, b"9" * 5000, b"\\ud800", b"<<: "),
    *(b" !!%s " % tag for tag in b"int float bool binary timestamp set".split()),
]
RULES = b"""
tools: [{name: pay, changes_state: true, parameters: {type: object, required: [sum]}}]
forbidden_tools: [erase]
roles: {clerk: [pay]}
policies:
  - {name: small, tool: pay, field: sum, at_most: 5, one_of: [1, 2], matches: "^[0-9]+$"}
  - {name: polite, never_say: "shut up"}
"""
PLAYED = b"""{"case": "a", "expected_calls": [{"name": "pay", "arguments": {"sum": 1}}],
"harness": {"model": "m", "tools": [{"name": "pay"}]}, "outcome": 1, "expected_outputs": ["x"],
"steps": [{"kind": "user", "text": "Pay"}, {"kind": "tool_call", "name": "pay", "arguments": {}}],
"annex": {"playback": {"must_not_recur": [["planning", "loop"]], "failure": "", "pinned": true,
"divergences": [{"step": 1, "tool": "pay"}], "stubs": [{"name": "pay", "result": "ok"}]}}}"""


class Hang(BaseException):
    """No `Exception`, so that no reader can catch it."""


def read_and_use(source: Source) -> None:
    """What is read must also be fit to hash, to show to a judge and to check."""
    for recording in read_recordings(source):
        canonical.encode(recording.document())
        prompts.exhibit(Case("case", "Task"), recording.trajectory).encode()
        score_case(recording, DEFAULT_RULES)


def read_definitions(source: Source) -> None:
    entries = read_programme(source).entries
    canonical.encode([rubric.spec().document() for rubric in entries.rubrics])
    canonical.encode([judge.spec().document() for judge in entries.judges])


def read_otlp(source: Source) -> None:
    if source.name.endswith(".pb"):
        otlp.decode_protobuf(source.data)
    else:
        for record in read_records(source, columns=["spans"]):
            otlp.decode_json(record.original)
    read_and_use(source)


def sample(path: Path, lines: int = 3) -> Source:
    """A real file, cut to its first few records."""
    data, name = Source.at(path).unpacked(), path.name.removesuffix(".gz")
    if name.endswith((".jsonl", ".csv")):
        data = b"\n".join(data.splitlines()[:lines])
    elif "runs" in path.parts and "tools" not in name:
        runs = json.loads(data)
        few = (
            runs[:1] if isinstance(runs, list) else runs | {"simulations": runs["simulations"][:1]}
        )
        data = json.dumps(few).encode()
    return Source(name, data)


def protobuf_sample() -> Source:
    from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
    from opentelemetry.sdk.trace import TracerProvider

    span: Any = TracerProvider().get_tracer("fuzz").start_span("execute_tool")
    span.set_attributes({"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "pay"})
    span.add_event("gen_ai.user.message", {"content": "Pay", "sums": [1.5, 2.0]})
    span.end()
    return Source("spans.pb", encode_spans([span]).SerializeToString())


def bundle_target() -> tuple[Reader, list[Source]]:
    with installation() as site:
        (site.folder / "cases.csv").write_text("id,input,reference\na,Sky?,Blue\nb,Grass?,Green")
        (site.folder / "answers.csv").write_text("case,output\na,Blue\nb,Green")
        (site.folder / "programme.yaml").write_text(
            "rubrics: [{name: r, dimensions: [{name: right}]}]\n"
            "suites: [{name: s, rubric: r, cases: cases.csv}]\n"
            "judges: [{name: j, model: builtin/word_f1}]\npanels: [{name: p, judges: [j]}]"
        )
        site.json("load", "programme.yaml")
        event = site.json("evaluate", "answers.csv", "--agent=a", "--suite=s", "--panel=p")
        key = PublicKey.parse(site.json("export", event["id"], "--output=bundle.json")["key"])
        bundle = sample(site.folder / "bundle.json")

    def verify(source: Source) -> None:
        check_bundle(proof := read_proof(source), key)
        assert proof == read_proof(bundle), "a changed bundle passed"

    return verify, [bundle]


def traces() -> list[Source]:
    paths = [*(DATA / "formats").glob("*/*.*"), *(DATA / "runs").glob("*/*.gz")]
    return [sample(path, lines=40) for path in sorted(paths)]


TARGETS: dict[str, Callable[[], tuple[Reader, list[Source]]]] = {
    "cases": lambda: (
        read_cases,
        [sample(JURY / "cases.jsonl"), Source("c.csv", b'id;input;tags\r\n1;"a\nb";x, y\r\n')],
    ),
    "evidence": lambda: (
        read_and_use,
        [sample(JURY / "evidence/gpt_5_4.jsonl"), Source("e.csv", b'case,output\n1,"a ""b"""\n')],
    ),
    "programme": lambda: (read_definitions, [sample(JURY / "program.yaml")]),
    "rules": lambda: (read_rules, [Source("rules.yaml", RULES)]),
    "tools": lambda: (read_tools, [sample(DATA / "runs/tau-bench/airline.tools.json")]),
    "stubs": lambda: (read_stubs, [Source("s.json", b'{"name":"a","result":1,"arguments":{}}')]),
    "datasets": lambda: (read_and_use, [Source("played.json", PLAYED)]),
    "traces": lambda: (read_and_use, traces()),
    "otlp": lambda: (
        read_otlp,
        [protobuf_sample(), sample(DATA / "formats/otlp-openinference/rag_earnings_agent.json")],
    ),
    "scores": lambda: (
        lambda source: read_scores(source, 1, 10),
        [sample(min((DATA / "drift").glob("*/before.csv")), lines=8)],
    ),
    "bundles": bundle_target,
}


def mutant(source: Source, chance: random.Random) -> Source:
    suffix = Path(source.name).suffix
    if suffix not in (".json", ".jsonl", ".yaml") or chance.random() < 0.25:
        data = bytearray(source.data)
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(data) + 1)
            data[at : at + chance.choice([0, 0, 1, 20])] = chance.choice(ODD_BYTES)
        return Source(source.name, bytes(data))
    parts = source.data.splitlines() if suffix == ".jsonl" else [source.data]
    values = [(yaml.safe_load if suffix == ".yaml" else json.loads)(part) for part in parts]
    for _ in range(chance.randint(1, 3)):
        damage(values, chance)
    return Source(source.name, "\n".join(map(json.dumps, values)).encode())


def damage(value: Any, chance: random.Random) -> None:
    """Change one field. Each name is as likely as another, however often it occurs."""
    by_name: dict[object, list[tuple[Any, Any]]] = {}
    for holder, key in slots(value):
        by_name.setdefault(key if isinstance(key, str) else None, []).append((holder, key))
    if not by_name:
        return
    holder, key = chance.choice(chance.choice(list(by_name.values())))
    if chance.random() < 0.15:
        del holder[key]
    else:
        holder[key] = copy.deepcopy(chance.choice(ODD_VALUES))


def slots(value: Any) -> Iterator[tuple[Any, Any]]:
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from slots(value[key])


def attempt(read: Reader, source: Source) -> str:
    """Says "read" or "refused", or else where it went wrong."""
    signal.alarm(HANG_SECONDS)
    try:
        read(source)
    except Refused, Invalid:
        return "refused"
    except (Exception, Hang) as error:
        frames = traceback.extract_tb(error.__traceback__)
        ours = [frame for frame in frames if frame.filename.startswith(str(Path.cwd()))][-2:]
        return f"{type(error).__name__} at " + ", ".join(f"{f.filename}:{f.lineno}" for f in ours)
    finally:
        signal.alarm(0)
    return "read"


def hang(*signal_details: object) -> NoReturn:
    raise Hang


def main() -> int:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("readers", nargs="*", help=f"default: {', '.join(TARGETS)}")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--mutants", type=int, default=2000, help="the most for each reader")
    parser.add_argument("--seconds", type=float, default=30, help="the most for each reader")
    options = parser.parse_args()
    signal.signal(signal.SIGALRM, hang)
    faults = 0
    for name in options.readers or TARGETS:
        read, samples = TARGETS[name]()
        for source in samples:
            read(source)  # or refusing everything would pass
        results: Counter[str] = Counter()
        deadline = time.monotonic() + options.seconds
        while (number := results.total()) < options.mutants and time.monotonic() < deadline:
            source = mutant(
                samples[number % len(samples)], random.Random(f"{options.seed}:{number}")
            )
            result = attempt(read, source)
            if result not in ("read", "refused", *results):
                print(f"  {name}, mutant {number} of {source.name}: {result}")
            results[result] += 1
        failed = results.total() - results["read"] - results["refused"]
        print(f"{name}: {results['read']} read, {results['refused']} refused, {failed} failed")
        faults += failed
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())

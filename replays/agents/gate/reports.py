"""A decision in words: for a terminal, a pull request and a CI server's test tab."""

import re
from collections import Counter
from collections.abc import Iterator
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from evaluations.errors import listed
from evaluations.scoring.layers import Finding
from evaluations.scoring.layers.findings import one_line
from evaluations.scoring.layers.own_checks import OWN
from replays.agents.gate.decision import Decision, Dimension, Verdict

_CASES_SHOWN = 10
_HEADINGS = ("Dimension", "Verdict", "Baseline", "Candidate", "Pairs", "Worse", "Better", "Sees")
_SEES = '"Sees" is the smallest drop, in points, that these cases would show four times in five.'
_MARKUP = re.compile(r"[\\`*_\[\]<>|&~#$!]")
# What a code host would turn into a mention or a link, whether escaped or not.
_AUTOMATIC = re.compile(r"@|:(?=//)|(?<=www)\.")


def as_text(decision: Decision) -> str:
    lines = [headline(decision), *map(_line, decision.doubts)]
    if not decision.dimensions:
        return "\n".join(lines)
    for title, dimensions in _sections(decision):
        rows = [_HEADINGS, *map(_row, dimensions)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines += ["", *([title] if title else [])]
        for row in rows:
            cells = zip(row, widths, "<<>>>>>>", strict=True)
            lines.append("  ".join(f"{cell:{side}{width}}" for cell, width, side in cells))
    for name, details in _explanations(decision):
        lines += ["", name, *(f"  {detail}" for detail in details)]
    return "\n".join([*lines, "", *_notes(decision)])


def as_markdown(decision: Decision) -> str:
    lines = [f"## {_escaped(headline(decision))}", ""]
    lines += [f"- {_escaped(doubt)}" for doubt in decision.doubts]
    if not decision.dimensions:
        return "\n".join(lines) + "\n"
    for title, dimensions in _sections(decision):
        rule = ("---", "---", *["--:"] * (len(_HEADINGS) - 2))
        rows = [_HEADINGS, rule, *(map(_escaped, _row(dimension)) for dimension in dimensions)]
        lines += ["", *([f"### {title}", ""] if title else [])]
        lines += [f"| {' | '.join(row)} |" for row in rows]
    for name, details in _explanations(decision):
        lines += ["", f"### {_escaped(name)}", "", *(f"- {_escaped(d)}" for d in details)]
    return "\n".join(lines) + "".join(f"\n\n{_escaped(note)}" for note in _notes(decision)) + "\n"


def as_junit(decision: Decision) -> str:
    """A test for each dimension. What is inconclusive is an error, so that it never shows green."""
    tags = {
        Verdict.REGRESSION: "failure",
        Verdict.INCONCLUSIVE: "error",
        Verdict.NOT_APPLICABLE: "skipped",
    }
    whole = Dimension("cases", Verdict.INCONCLUSIVE if decision.doubts else Verdict.PASS)
    whole.reasons = decision.doubts
    root = Element("testsuites")
    for title, dimensions in _sections(decision):
        name = "rejudge.own_checks" if title else "rejudge.gate"
        suite = SubElement(root, "testsuite", name=name)
        for dimension in dimensions if title else [whole, *dimensions]:
            test = SubElement(suite, "testcase", classname=name, name=_line(dimension.name))
            if tag := tags.get(dimension.verdict):
                message = _line(" ".join(dimension.reasons)) or "Not applicable."
                SubElement(test, tag, message=message).text = "\n".join(_details(dimension))
        suite.set("tests", str(len(suite)))
        for total, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
            suite.set(total, str(len(suite.findall(f"*/{tag}"))))
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def headline(decision: Decision) -> str:
    match decision.verdict:
        case Verdict.REGRESSION:
            return _line(f"Blocked: regression in {listed(decision.regressed, 20)}.")
        case Verdict.INCONCLUSIVE:
            return "Inconclusive: this is not a pass."
    return f"Pass: no regression in {decision.paired_cases:,} paired cases."


def _sections(decision: Decision) -> list[tuple[str, list[Dimension]]]:
    own = [d for d in decision.dimensions if d.name.startswith(OWN)]
    built_in = [d for d in decision.dimensions if not d.name.startswith(OWN)]
    return [("", built_in), *([("Your own checks", own)] if own else [])]


def _row(dimension: Dimension) -> tuple[str, ...]:
    def points(value: float | None) -> str:
        return "-" if value is None else f"{value:.1f}"

    counts = (dimension.paired_cases, dimension.worse, dimension.better)
    is_blind = dimension.p_value is not None and dimension.detectable_drop is None
    return (
        _line(dimension.name),
        dimension.verdict.replace("_", " "),
        points(dimension.baseline),
        points(dimension.candidate),
        *(str(count) if dimension.paired_cases else "-" for count in counts),
        "none" if is_blind else points(dimension.detectable_drop),
    )


def _explanations(decision: Decision) -> Iterator[tuple[str, list[str]]]:
    for dimension in decision.dimensions:
        if dimension.reasons:
            yield _line(dimension.name), list(_details(dimension))


def _details(dimension: Dimension) -> Iterator[str]:
    yield from map(_line, dimension.reasons)
    faults = Counter(
        fault for blame in dimension.cases for fault in dict.fromkeys(map(_fault, blame.findings))
    )
    for fault, cases in faults.most_common(5):
        if cases > 1:
            yield f"In {cases} cases: {fault}"
    shown = [blame for blame in dimension.cases if blame.findings][:_CASES_SHOWN]
    for blame in shown:
        finding = blame.findings[0]
        step = "" if finding.step is None else f", step {finding.step + 1}"
        yield _line(f"Case {blame.case}{step}: {_fault(finding)}. {finding.message}")
    if others := [blame.case for blame in dimension.cases if blame not in shown]:
        yield _line(f"{'Also' if shown else 'Cases'}: {listed(others, 15)}")


def _fault(finding: Finding) -> str:
    tool = f" in {finding.tool}" if finding.tool else ""
    return finding.code + tool + (f", field {finding.field}" if finding.field else "")


def _notes(decision: Decision) -> Iterator[str]:
    yield _SEES
    for changes, claim in ((True, "to change state"), (False, "to change nothing")):
        if tools := [tool for tool, guess in decision.guesses.items() if guess is changes]:
            yield _line(f"Guessed from their names {claim}: {listed(tools, 40)}.")
    if decision.guesses:
        yield "To correct a guess, give changes_state in --tools or --rules."
    yield _line(f"Rubric {decision.rubric[:12]}.")


def _line(text: str) -> str:
    return one_line(text, 4000)


def _escaped(text: str) -> str:
    inert = _AUTOMATIC.sub("\\g<0>\N{ZERO WIDTH SPACE}", _line(text))
    return _MARKUP.sub(r"\\\g<0>", inert)

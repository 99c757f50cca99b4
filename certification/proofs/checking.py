"""Checking a bundle or a receipt with nothing but the log's public key."""

import math
from typing import Any

from certification.proofs.notes import RECEIPT, SEAL, Checkpoint, Invalid, PublicKey, from_base64
from evaluations.ledger import canonical, merkle
from evaluations.scoring.scorecard import Line, Rule, reach_verdict
from evaluations.scoring.specs import PanelSpec, RubricSpec

FORMAT = "rejudge-bundle/1"
# The bootstrap adds floats, so its last decimal may differ between machines.
INTERVAL_TOLERANCE = 1e-5
# What reading a document of the wrong shape raises.
MALFORMED = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)

_MEMBERS: dict[str, type] = {
    "format": str,
    "exported_at": str,
    "checkpoint": str,
    "event": dict,
    "decisions": list,
    "rubric": dict,
    "panel": dict,
    "judges": list,
    "scorecard": list,
    "seal": str,
}


def check_bundle(bundle: Any, key: PublicKey) -> dict[str, Any]:
    """What the bundle proves. Raises `Invalid`, naming the first thing that does not hold."""
    try:
        return _check_bundle(bundle, key)
    except MALFORMED as error:
        raise Invalid(f"The bundle is malformed: {error!r}.") from error


def check_receipt(note: str, key: PublicKey) -> dict[str, Any]:
    """The commitment that a receipt records, with the event that it pins."""
    try:
        receipt = canonical.decode(key.open_statement(RECEIPT, note, "The receipt").encode())
        checkpoint = Checkpoint.open(receipt["checkpoint"], key)
        terms = ("committed_at", "reference", "was_canonical", "certificate")
        return _summary(check_entry(receipt["event"], "event", checkpoint), checkpoint) | {
            "commitment": {name: receipt[name] for name in ("id", *terms)}
        }
    except MALFORMED as error:
        raise Invalid(f"The receipt is malformed: {error!r}.") from error


def check_entry(entry: Any, kind: str, checkpoint: Checkpoint) -> dict[str, Any]:
    """The entry's leaf, if it is in the signed log."""
    _check_members(entry, {"leaf": dict, "proof": list}, f"The {kind}")
    leaf: dict[str, Any] = entry["leaf"]
    own_hash = merkle.leaf_hash(canonical.encode(leaf))
    proof = [from_base64(node) for node in entry["proof"]]
    if not merkle.is_included(own_hash, leaf["index"], checkpoint.size, proof, checkpoint.root):
        raise Invalid(f"The {kind} is not entry {leaf['index']} of the signed log.")
    if (leaf["kind"], leaf["format"]) != (kind, 1):
        raise Invalid(f"Entry {leaf['index']} is no {kind} in a format that is known here.")
    return leaf


def check_verdict(
    event: dict[str, Any], lines: list[Line], rubric: RubricSpec, panel: PanelSpec
) -> None:
    """Work the verdict out again from each judge's numbers. `event` is a leaf's content."""
    rule = Rule(**event["rule"])
    if rule.version != 1:
        raise Invalid(f"Version {rule.version} of the scoring rule is not known here.")
    if len({line["case"] for line in lines}) < len(lines):
        raise Invalid("The scorecard repeats a case.")
    for line in lines:
        judges = [judgment["judge"] for judgment in line["judgments"]]
        if len(set(judges) & set(panel.judges)) < len(judges):
            raise Invalid(f"Case {line['case']!r} has a judge twice, or one from another panel.")
    for name, worked_out in reach_verdict(lines, rubric, panel, rule).document().items():
        recorded = event["verdict"][name]
        if name == "interval" and worked_out and recorded:
            ends = zip(worked_out, recorded, strict=True)
            if all(math.isclose(*end, abs_tol=INTERVAL_TOLERANCE) for end in ends):
                continue
        if worked_out != recorded:
            raise Invalid(f"The judges' numbers give {name} {worked_out}, not {recorded}.")


def _check_bundle(bundle: Any, key: PublicKey) -> dict[str, Any]:
    if not isinstance(bundle, dict) or bundle.get("format") != FORMAT:
        raise Invalid(f"The file's format is not {FORMAT}.")
    _check_members(bundle, _MEMBERS, "The bundle")
    checkpoint = Checkpoint.open(bundle["checkpoint"], key)
    leaf = check_entry(bundle["event"], "event", checkpoint)
    event = leaf["content"]
    for name in ("rubric", "panel", "scorecard"):
        if canonical.digest(bundle[name]) != event[name]:
            raise Invalid(f"The {name} is not the one that the event records.")
    panel = PanelSpec.from_document(bundle["panel"])
    if tuple(map(canonical.digest, bundle["judges"])) != panel.judges:
        raise Invalid("The judges are not those of the panel.")
    check_verdict(event, bundle["scorecard"], RubricSpec.from_document(bundle["rubric"]), panel)
    decisions = [check_entry(entry, "decision", checkpoint) for entry in bundle["decisions"]]
    certificates = _certificates(event, decisions)
    # The proofs cannot show that a revocation was taken out of the file. The seal does.
    sealed = key.open_statement(SEAL, bundle["seal"], "The seal")
    if sealed != canonical.digest({name: bundle[name] for name in bundle.keys() - {"seal"}}):
        raise Invalid("The bundle has been changed since it was sealed.")
    if "\n\N{EM DASH}" in bundle["seal"].rpartition("\n\n")[2]:
        raise Invalid("The seal has more than one signature.")
    exported = {"exported_at": bundle["exported_at"], "certificates": certificates}
    return _summary(leaf, checkpoint) | exported


def _summary(leaf: dict[str, Any], checkpoint: Checkpoint) -> dict[str, Any]:
    event = leaf["content"]
    return {
        "event": event["id"],
        "agent": event["agent"]["slug"],
        "suite": event["suite"]["name"],
        "kind": "replay" if event["replay_of"] else "original",
        "standing": event["standing"],
        **event["verdict"],
        "panel_hash": event["panel"],
        "recorded_at": leaf["recorded_at"],
        "entry": leaf["index"],
        "log_size": checkpoint.size,
    }


def _certificates(event: dict[str, Any], decisions: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Those granted on the event, each with the decision that ended it, if any."""
    granted: dict[str, dict[str, Any]] = {}
    for leaf in decisions:
        decision = leaf["content"]
        if ended := granted.get(decision["ends"]):
            ended |= {"ended_by": decision["decision"], "ended_at": leaf["recorded_at"]}
        elif decision["event"] != event["id"]:
            raise Invalid(f"The decision in entry {leaf['index']} is about another event.")
        if decision["event"] == event["id"] and (terms := decision["grants"]):
            _check_earned(event, terms)
            dates = {"issued_at": leaf["recorded_at"], "ended_by": None, "ended_at": None}
            granted[terms["id"]] = terms | dates
    return list(granted.values())


def _check_earned(event: dict[str, Any], terms: dict[str, Any]) -> None:
    verdict = event["verdict"]
    scores = verdict["assured_dimensions"]
    if (
        (event["standing"], verdict["status"]) != ("official", "conclusive")
        or verdict["assured_composite"] < terms["threshold"]
        or any(scores.get(name, floor) < floor for name, floor in terms["floors"].items())
    ):
        raise Invalid(f"The event does not meet the terms of certificate {terms['id']}.")


def _check_members(value: Any, members: dict[str, type], what: str) -> None:
    if odd := sorted(value.keys() ^ members.keys()):
        raise Invalid(f"{what} {'lacks' if odd[0] in members else 'has an unknown'} {odd[0]!r}.")
    for name, kind in members.items():
        if not isinstance(value[name], kind):
            raise Invalid(f"{what} has the wrong kind of value for {name!r}.")

"""`rejudge verify FILE --key KEY`. With no file, the management command checks the database."""

import json
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from certification.proofs.checking import check_bundle, check_receipt
from certification.proofs.files import read_proof
from certification.proofs.notes import Invalid, PublicKey
from evaluations.evidence.files import Source
from evaluations.scoring.arithmetic import shown


def main(arguments: list[str]) -> int | None:
    parser = ArgumentParser(
        prog="rejudge verify",
        description="Check a bundle or a receipt, offline. With no file, check the whole database "
        "against its signed log. Exits 1, naming what is wrong.",
    )
    parser.add_argument("file", nargs="?", type=Path, help="a bundle, or a commitment's receipt")
    parser.add_argument("--key", help="the log's public key, from `export` or the site's /log/")
    parser.add_argument("--json", action="store_true", help="print one JSON value")
    options = parser.parse_args(arguments)
    if options.file is None and options.key is None:
        return None
    if options.file is None or options.key is None:
        parser.error("a file and --key go together")
    key = PublicKey.parse(options.key)
    try:
        proof = read_proof(Source.at(options.file))
        proven = (check_receipt if isinstance(proof, str) else check_bundle)(proof, key)
    except Invalid as problem:
        failure = {"valid": False, "problems": [str(problem)]}
        print(json.dumps(failure, indent=2) if options.json else f"Not valid. {problem}")
        return 1
    result = {"valid": True, "problems": [], **proven}
    print(json.dumps(result, indent=2) if options.json else describe(result))
    return 0


def describe(result: dict[str, Any]) -> str:
    score = "no score" if result["composite"] is None else shown(result["composite"])
    lines = [
        f"Valid. {result['agent']} on {result['suite']}: {score}, with {result['scored_cases']} of "
        f"{result['cases']} cases scored ({result['standing']}, {result['status']}).",
        f"Event {result['event']}, {result['kind']}, recorded {result['recorded_at']}, "
        f"panel {result['panel_hash'][:12]}.",
        f"It is entry {result['entry']} of a signed log of {result['log_size']}.",
    ]
    if commitment := result.get("commitment"):
        then = "was" if commitment["was_canonical"] else "was not"
        lines.append(
            f"Commitment {commitment['id']} {commitment['reference']!r} pinned it at "
            f"{commitment['committed_at']}, when it {then} the current score."
        )
    else:
        lines.append("The score follows from each judge's numbers.")
        lines += map(_describe_certificate, result["certificates"])
        lines.append(f"The bundle knows of nothing after {result['exported_at']}.")
    # The site wrote these words, and must not get to steer the terminal.
    return "\n".join("".join(filter(str.isprintable, line)) for line in lines)


def _describe_certificate(held: dict[str, Any]) -> str:
    fate = f"due to expire {held['expires_at'][:10]}"
    if held["ended_by"]:
        ending = "revoked" if held["ended_by"] == "revoke" else "superseded"
        fate = f"{ending} {held['ended_at'][:10]}"
    return f"Certificate {held['id']}: {held['tier']}, issued {held['issued_at'][:10]}, {fate}."

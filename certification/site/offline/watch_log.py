"""`rejudge watch_log URL --key KEY --state FILE`, for a buyer to run on a schedule."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from certification.proofs.checking import MALFORMED
from certification.proofs.files import read_proof
from certification.proofs.notes import Checkpoint, Invalid, PublicKey
from certification.proofs.watching import Forked, Unreachable, follow_log
from certification.site.storage import replacing
from evaluations.errors import BadFile, Place
from evaluations.evidence.files import Source
from evaluations.scoring.specs import plain_url


def main(arguments: list[str]) -> int:
    parser = ArgumentParser(
        prog="rejudge watch_log",
        description="Confirm that a site's log has only grown since the last run. Exits 0 if so, "
        "1 if it has not, and 3 if the site did not answer.",
    )
    parser.add_argument("url", help="the site's address")
    parser.add_argument("--key", required=True, help="the log's public key")
    parser.add_argument(
        "--state", required=True, type=Path, metavar="FILE", help="remembers what was last seen"
    )
    parser.add_argument(
        "--since", type=Path, metavar="BUNDLE", help="on the first run, start from this bundle"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON value")
    options = parser.parse_args(arguments)
    try:
        status, result = 0, watch(options)
    except Forked as fork:
        advice = f"Keep {options.state} and this checkpoint, which the site also signed:"
        message = f"{fork} {advice}\n\n{fork.latest.note}"
        status, result = 1, {"consistent": False, "message": message}
    except Invalid as problem:
        status, result = 1, {"consistent": False, "message": str(problem)}
    except Unreachable as problem:
        status, result = 3, {"consistent": None, "message": str(problem)}
    print(json.dumps(result, indent=2) if options.json else result["message"])
    return status


def watch(options: Namespace) -> dict[str, Any]:
    site = plain_url(options.url).removesuffix("/log")
    key, seen = PublicKey.parse(options.key), None
    if options.state.exists():
        key, seen = _remembered(options.state, key)
    elif options.since:
        seen = _in_bundle(options.since, key)
    latest, signer = follow_log(site, key, seen)
    # The key is remembered, so that one that has been retired is never trusted again.
    state = {"first_key": options.key.strip(), "key": str(signer), "checkpoint": latest.note}
    try:
        with replacing(options.state) as file:
            file.write(json.dumps(state, indent=2).encode())
    except OSError as error:
        raise BadFile(Place(str(options.state)), f"cannot be written: {error.strerror}.") from error
    message = f"The log's size is {latest.size}. Later runs will hold it to that start."
    if seen:
        message = f"The log has only grown: its size was {seen.size}, and is {latest.size}."
    if signer != key:
        message += f" Its key has handed over to {signer}"
    return {"consistent": True, "size": latest.size, "key": str(signer), "message": message}


def _remembered(path: Path, given: PublicKey) -> tuple[PublicKey, Checkpoint]:
    try:
        state = read_proof(Source.at(path))
        key = PublicKey.parse(state["key"])
        seen, first_key = Checkpoint.open(state["checkpoint"], key), state["first_key"]
    except (*MALFORMED, Invalid, BadFile) as error:
        raise BadFile(Place(str(path)), "is not a state file that `watch_log` wrote.") from error
    if str(given) not in (first_key, str(key)):
        raise BadFile(Place(str(path)), "was written for another key. Give each log its own file.")
    return key, seen


def _in_bundle(path: Path, key: PublicKey) -> Checkpoint:
    try:
        return Checkpoint.open(read_proof(Source.at(path))["checkpoint"], key)
    except (*MALFORMED, Invalid) as error:
        raise BadFile(Place(str(path)), "is not a bundle that this key signed.") from error

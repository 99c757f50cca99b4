"""A buyer's check that a site's log has only grown since it was last seen."""

import json
import urllib.error
import urllib.request
from http import HTTPStatus
from http.client import HTTPException

from certification.proofs.checking import MALFORMED
from certification.proofs.notes import Checkpoint, Invalid, PublicKey, from_base64
from evaluations.ledger import merkle

TIMEOUT_SECONDS = 30
MAX_REPLY_BYTES = 2**20


class Unreachable(Exception):
    """No answer, which proves nothing either way."""


class Forked(Invalid):
    """The site has signed two histories. With the older checkpoint, `latest` is the evidence."""

    def __init__(self, message: str, latest: Checkpoint) -> None:
        super().__init__(message)
        self.latest = latest


def follow_log(site: str, key: PublicKey, seen: Checkpoint | None) -> tuple[Checkpoint, PublicKey]:
    """The site's latest checkpoint, and the key that signed it: `key`, or one it handed over to."""
    note = _fetch(site, "checkpoint")
    try:
        if not key.has_signed(note):
            keys = key.successors(json.loads(_fetch(site, "keys"))["handovers"])
            key = next((successor for successor in keys if successor.has_signed(note)), key)
        latest = Checkpoint.open(note, key)
        if seen:
            _check_growth(site, seen, latest)
    except MALFORMED as error:
        raise Invalid(f"The site's answer is malformed: {error!r}.") from error
    return latest, key


def _check_growth(site: str, seen: Checkpoint, latest: Checkpoint) -> None:
    if latest.size < seen.size:
        raise Forked(f"The log has shrunk from {seen.size} entries to {latest.size}.", latest)
    answer = json.loads(_fetch(site, f"consistency?old_size={seen.size}&size={latest.size}"))
    proof = [from_base64(node) for node in answer["proof"]]
    if not merkle.is_consistent(seen.size, seen.root, latest.size, latest.root, proof):
        raise Forked(
            f"The log has been rewritten: it no longer starts with the {seen.size} entries that "
            "were seen before.",
            latest,
        )


def _fetch(site: str, path: str) -> str:
    url = f"{site}/api/v1/log/{path}"
    try:
        with urllib.request.urlopen(url, timeout=TIMEOUT_SECONDS) as response:
            body: bytes = response.read(MAX_REPLY_BYTES)
    except urllib.error.HTTPError as error:
        error.close()
        if error.code == HTTPStatus.CONFLICT:
            raise Invalid("The site has found its own log broken, and will not sign it.") from error
        raise Unreachable(f"{url} answered with HTTP {error.code}.") from error
    except (OSError, HTTPException) as error:
        raise Unreachable(f"{url} did not answer: {error}.") from error
    return body.decode(errors="replace")

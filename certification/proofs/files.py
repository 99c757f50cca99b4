"""Reading a bundle or a receipt strictly, so that no two readers could see different values."""

import json
from collections import Counter
from typing import Any, NoReturn

from certification.proofs.notes import RECEIPT, Invalid
from evaluations.errors import BadFile, Place
from evaluations.evidence.files import Source
from evaluations.ledger import canonical


def read_proof(source: Source) -> Any:
    """A receipt's note, as text, or else the file's JSON."""
    text = source.text().strip()
    if text.startswith(RECEIPT):
        return f"{text}\n"
    try:
        json.loads(text, object_pairs_hook=_refuse_repeats, parse_constant=_refuse_constant)
        # Through the canonical form, so that 1 and 1.0 are one value, as they are to a digest.
        return canonical.decode(canonical.encode(canonical.decode(text.encode())))
    except json.JSONDecodeError as error:
        cause = f"is not a bundle or a receipt. Its JSON is broken: {error.msg}."
        raise BadFile(Place(source.name, error.lineno), cause) from error
    except (RecursionError, ValueError) as error:
        cause = "is not a bundle: it nests too deeply, or a number is too long."
        raise BadFile(Place(source.name), cause) from error


def _refuse_repeats(pairs: list[tuple[str, Any]]) -> None:
    if len(dict(pairs)) < len(pairs):
        [(name, _)] = Counter(name for name, _ in pairs).most_common(1)
        raise Invalid(f"The file gives {name!r} twice in one object.")


def _refuse_constant(name: str) -> NoReturn:
    raise Invalid(f"The file holds {name}, which is not JSON.")

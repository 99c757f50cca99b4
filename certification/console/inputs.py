"""A suite's inputs, for an operator to run its agent on. Never its references."""

import csv
import json

from django.http import HttpResponse
from django.utils.http import content_disposition_header

from evaluations.agents.models import Operator
from evaluations.errors import Refused
from evaluations.events.runs import check_may_spend
from evaluations.scoring.models import Suite

_FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")


def inputs_file(suite: Suite, operator: Operator | None, kind: str) -> HttpResponse:
    """JSON Lines is exact. CSV is for spreadsheets, with a column to fill in and upload."""
    if operator:
        check_may_spend(operator)
    if not suite.allows_uploads:
        raise Refused(f"The inputs of {suite} are not given out. Give an endpoint instead.")
    version = suite.adoption().version
    cases = [row.case for row in version.cases.select_related("content").order_by("key")]
    if kind == "csv":
        # The byte-order mark is how Excel knows that it is UTF-8.
        response = HttpResponse("\ufeff", "text/csv; charset=utf-8")
        table = csv.writer(response, quoting=csv.QUOTE_ALL)
        table.writerow(["case", "input", "output"])
        table.writerows([_inert(case.id), _inert(case.input), ""] for case in cases)
    else:
        lines = (json.dumps({"id": case.id, "input": case.input}) + "\n" for case in cases)
        response = HttpResponse(lines, "application/jsonl")
    name = f"{suite.name}-v{version.number}.{kind}"
    response["Content-Disposition"] = content_disposition_header(True, name) or ""
    return response


def _inert(cell: str) -> str:
    return f"'{cell}" if cell.lstrip().startswith(_FORMULA_STARTS) else cell

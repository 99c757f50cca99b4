"""Run Schemathesis on a demo of its own, as a stranger and with a token. Any 5xx or hang fails.

python -m benchmarks.api_fuzz [--seed N] [--examples N] [--seconds N]
"""

import json
import subprocess
import sys
import tempfile
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from tests.support.installation import Installation

AGENT, SUITE = "exact-desk", "bike-hire-help-desk"
HANG_SECONDS = 20
# Rejudge calls an `endpoint_url`, and a made-up one may be somebody's. So none is ever sent.
NEVER_SENT = "endpoint_url"
# Most requests get real names, or they would all end at "not found".
CONFIGURATION = """
[dictionaries]
agents.values = ["{agent}"]
suites.values = ["{suite}"]
ids.values = {ids}
kinds.values = ["csv", "jsonl"]

[parameters]
"path.slug" = {{ dictionary = "agents", probability = 0.9 }}
"path.name" = {{ dictionary = "suites", probability = 0.9 }}
"path.kind" = {{ dictionary = "kinds", probability = 0.9 }}
"path.id" = {{ dictionary = "ids", probability = 0.8 }}
"query.suite" = {{ dictionary = "suites", probability = 0.7 }}
"""


def takes_an_address(operation: Any, schema: Any) -> bool:
    bodies = operation.get("requestBody", {}).get("content", {}).values()
    names = [body["schema"]["$ref"].rpartition("/")[2] for body in bodies]
    return any(NEVER_SENT in json.dumps(schema["components"]["schemas"][name]) for name in names)


def main() -> int:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--examples", type=int, default=30, help="for each operation")
    parser.add_argument("--seconds", type=int, default=120, help="the most for each of two passes")
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as name,
        Installation(folder := Path(name)) as installed,
        installed.serving("demo") as site,
    ):
        installed.environment["REJUDGE_DATA_DIR"] += "/demo"
        for real in ("DATABASE_URL", "CELERY_BROKER_URL"):  # the demo ignores these
            installed.environment.pop(real, None)
        token = installed.json("token", AGENT)["token"]
        schema = site.json("/api/schema/?format=json")
        skipped = [
            f"--exclude-name={method.upper()} {path}"
            for path, operations in schema["paths"].items()
            for method, operation in operations.items()
            if takes_an_address(operation, schema)
        ]
        listings = [site.json(f"/api/v1/agents/{AGENT}/{of}") for of in ("events", "certificates")]
        ids = [row["id"] for listing in listings for row in listing["results"]]
        (folder / "schemathesis.toml").write_text(
            CONFIGURATION.format(agent=AGENT, suite=SUITE, ids=json.dumps(ids))
        )
        command = [
            Path(sys.executable).with_name("schemathesis"),
            *("run", f"{site.url}/api/schema/?format=json", *skipped),
            "--checks=not_a_server_error,response_schema_conformance",
            *("--phases=coverage,fuzzing", "--max-redirects=0", "--warnings=off"),
            *("--suppress-health-check=all", f"--request-timeout={HANG_SECONDS}"),
            *(f"--seed={options.seed}", f"--max-examples={options.examples}"),
            f"--max-time={options.seconds}",
        ]
        passes = ([], [f"--header=Authorization: Bearer {token}"])
        return max(subprocess.run([*command, *extra], cwd=folder).returncode for extra in passes)


if __name__ == "__main__":
    sys.exit(main())

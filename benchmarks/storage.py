"""What an event adds to the database: real answers to 113 cases, and five real judges' replies."""

from benchmarks import harness
from tests.support.shared import JURY, recorded_judges

_SIZE = {
    "postgresql": "SELECT pg_database_size(current_database())",
    "sqlite": "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size",
}


def database_kib() -> float:
    from django.db import connection

    with connection.cursor() as cursor:
        cursor.execute(_SIZE[connection.vendor])
        return cursor.fetchone()[0] / 1024


def main() -> None:
    with recorded_judges() as judges, harness.installation() as installed:
        installed.json("load", judges.programme(installed.folder))
        empty, names = database_kib(), ["--suite=open-questions", "--panel=spring"]
        events = [
            installed.json("evaluate", file, f"--agent={file.stem}", *names)["id"]
            for file in sorted((JURY / "evidence").iterdir())
        ]
        evaluated = database_kib()
        for event in events:
            installed.json("replay", event, "--panel=autumn", "--reason=judge_update")
        print(f"An original: {(evaluated - empty) / len(events):.0f} KiB")
        print(f"A replay: {(database_kib() - evaluated) / len(events):.0f} KiB")


if __name__ == "__main__":
    main()

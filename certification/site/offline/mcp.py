"""`rejudge mcp`: serve one recording's tools to an MCP client, on standard input and output."""

import asyncio
import sys
from argparse import ArgumentParser
from pathlib import Path

from certification.site.file_options import add_rules_arguments, rules_from
from evaluations.evidence.files import Source
from evaluations.evidence.readers import read_recordings
from replays.agents.playback.mcp_server import serve_on_standard_streams
from replays.agents.playback.notes import Notes, find_case
from replays.agents.playback.tape import Library, Player, Tape
from replays.agents.playback.turns import Turn


def main(arguments: list[str]) -> int:
    parser = ArgumentParser(prog="rejudge mcp", description=__doc__.partition(": ")[2])
    parser.add_argument("file", type=Path, help="a dataset, or recorded runs in any format")
    parser.add_argument("--case", help="may be left out where the file has only one")
    add_rules_arguments(parser)
    options = parser.parse_args(arguments)

    recording = find_case(read_recordings(Source.at(options.file)), options.case)
    tape, notes = Tape(recording, rules_from(options)), Notes.of(recording) or Notes()
    player = Player(tape, 0, len(recording.trajectory.steps), notes.stubs, Library())
    asyncio.run(serve_on_standard_streams(Turn([], "", tape.tools, None, player, sys.maxsize)))
    return 0

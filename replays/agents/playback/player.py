"""Playing an agent through whole recordings.

Every turn starts from the recorded conversation, because the user's next words answered what was
recorded. So one divergence does not hide the rest, and turns can be played side by side.
"""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from evaluations.evidence.files import as_text
from evaluations.evidence.trajectory import Harness, Kind, Recording, Step, Trajectory, turn
from evaluations.scoring.layers.rules import DEFAULT_RULES, Rules
from replays.agents.playback.notes import Divergence, Notes, Stub
from replays.agents.playback.scoring import score_case
from replays.agents.playback.script import Scene, as_call, as_messages, cut_into_scenes, started_at
from replays.agents.playback.tape import Library, Player, Tape, identity
from replays.agents.playback.turns import Agent, AgentFailed, Obstacle, Turn

MAX_CALLS_IN_A_TURN = 50
RESTART = "Playback carried on from the recording, in which the agent had also seen:"


@dataclass(frozen=True, slots=True)
class Played:
    scene: Scene
    turn: Turn
    failure: str = ""
    obstacle: str = ""


@dataclass
class Playback:
    agent: Agent
    rules: Rules = DEFAULT_RULES
    stubs: Sequence[Stub] = ()
    library: Library = field(default_factory=Library)
    concurrency: int = 4
    # For one turn.
    seconds: float = 120

    def __post_init__(self) -> None:
        self._slots = asyncio.Semaphore(self.concurrency)

    async def play_all(
        self,
        recordings: Sequence[Recording],
        *,
        trials: int = 1,
        live: bool = False,
        on_played: Callable[[], None] = lambda: None,
    ) -> list[Recording]:
        """Each recording played `trials` times, in order."""
        waiting = enumerate(recording for recording in recordings for _ in range(trials))
        results: dict[int, Recording] = {}

        async def work() -> None:
            for place, recording in waiting:
                results[place] = await self.play(recording, live=live)
                on_played()

        try:
            async with asyncio.TaskGroup() as workers:
                for _ in range(self.concurrency):
                    workers.create_task(work())
        except ExceptionGroup as errors:
            raise _first(errors) from None
        return [results[place] for place in sorted(results)]

    async def play(self, recording: Recording, *, live: bool = False) -> Recording:
        """With `live`, there is no recording of tools, and the agent uses its own."""
        notes, tape = Notes.of(recording) or Notes(), Tape(recording, self.rules)
        scenes, farewell = cut_into_scenes(recording.trajectory.steps)
        has_stopped = False

        async def play_scene(scene: Scene) -> Played:
            nonlocal has_stopped
            async with self._slots:
                end = scene.start + len(scene.recorded)
                player = Player(tape, scene.start, end, [*notes.stubs, *self.stubs], self.library)
                played = Played(scene, turn_at(recording, tape, scene, None if live else player))
                # A case that has failed need not hang once more in each of its turns.
                if not has_stopped:
                    played = await self._attempt(played)
                    has_stopped |= bool(played.failure or played.obstacle)
                return played

        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(play_scene(scene)) for scene in scenes]
        turns = [task.result() for task in tasks]
        steps, divergences = _join(turns, tape, self.agent.prompt)
        notes = replace(
            notes,
            divergences=tuple(divergences),
            failure=next((played.failure for played in turns if played.failure), ""),
            obstacle=next((played.obstacle for played in turns if played.obstacle), ""),
        )
        first = turns[0].turn
        tools = recording.harness.tools if first.tools is tape.tools else tuple(first.tools)
        result = replace(
            recording,
            trajectory=Trajectory((*steps, *farewell)),
            harness=Harness(model=first.model, tools=tools),
            outcome=None,
            annex={},
        )
        return notes.attached_to(result)

    async def _attempt(self, played: Played) -> Played:
        try:
            await self.agent.play(played.turn, self.seconds)
        except AgentFailed as failure:
            return replace(played, failure=str(failure))
        except TimeoutError:
            return replace(played, failure=f"A turn took over {self.seconds:g} seconds.")
        except Obstacle as obstacle:
            return replace(played, obstacle=str(obstacle))
        return played


def library_of(recordings: Sequence[Recording], rules: Rules) -> Library:
    passing = (r for r in recordings if score_case(r, rules).dimensions["outcome"].score == 1)
    return Library(Tape(recording, rules) for recording in passing)


def turn_at(recording: Recording, tape: Tape, scene: Scene, player: Player | None) -> Turn:
    before = recording.trajectory.steps[: scene.start]
    has_prompt = bool(before) and before[0].kind is Kind.SYSTEM
    return Turn(
        messages=list(as_messages(before[has_prompt:])),
        recorded_prompt=before[0].text if has_prompt else "",
        tools=tape.tools,
        now=started_at(recording),
        player=player,
        max_calls=MAX_CALLS_IN_A_TURN + len(scene.recorded),
    )


def _join(
    turns: Sequence[Played], tape: Tape, prompt: str | None
) -> tuple[list[Step], list[Divergence]]:
    steps: list[Step] = []
    divergences = []
    new_changes: set[str] = set()
    for played in turns:
        steps += _cue(played.scene, prompt if played is turns[0] else None)
        forgotten = set(new_changes)
        for answer in played.turn.done:
            step = answer.step
            is_change = step.kind is Kind.TOOL_CALL and tape.changes_state(step.name)
            # The restart hid from the agent that it had made this change, so it made it again.
            if is_change and identity(step) in forgotten:
                continue
            if answer.is_divergence:
                divergences.append(Divergence(len(steps), step.name, answer.source))
                if is_change and not step.is_error:
                    new_changes.add(identity(step))
            steps.append(step)
        if played is not turns[-1]:
            steps += _seen_only_in_the_recording(played)
    return steps, divergences


def _cue(scene: Scene, prompt: str | None) -> list[Step]:
    cue = [replace(step, message=None, result_message=None) for step in scene.cue]
    if prompt is None:
        return cue
    return [*turn(Kind.SYSTEM, prompt), *cue[bool(cue) and cue[0].kind is Kind.SYSTEM :]]


def _seen_only_in_the_recording(played: Played) -> list[Step]:
    """Without this, a value from a result that the agent did not fetch would look invented."""
    fetched = {answer.result for answer in played.turn.done}
    calls = filter(None, map(as_call, played.scene.recorded))
    unseen = [
        f"{call.name} {as_text(call.arguments)}: {call.result}"
        for call in calls
        if call.result and call.result not in fetched
    ]
    return turn(Kind.SYSTEM, "\n".join([RESTART, *unseen])) if unseen else []


def _first(errors: BaseException) -> BaseException:
    return _first(errors.exceptions[0]) if isinstance(errors, BaseExceptionGroup) else errors

"""Whose turn it is. Payers take turns in each lane, however many jobs or calls each has waiting."""

import heapq
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from django.db.models import Min, QuerySet

from evaluations.ledger.locks import shared_now
from evaluations.work.jobs import CHUNK_SIZE
from evaluations.work.models import Chunk, Lane


@dataclass(order=True, slots=True)
class _Queue:
    """One payer's chunks in one lane, at one priority. The least goes first."""

    priority: int
    last_turn: int
    oldest_chunk: int
    lane: Lane = field(compare=False)
    payer_id: int | None = field(compare=False)
    chunks: Iterator[Chunk] | None = field(compare=False, default=None)


class Rota:
    def __init__(self, waiting: QuerySet[Chunk]) -> None:
        self._waiting = waiting
        groups = waiting.values_list("lane", "job__payer", "priority").annotate(oldest=Min("pk"))
        lanes = Lane.objects.select_related("parent").in_bulk({group[0] for group in groups})
        self.lanes = list(lanes.values())
        self._queues = sorted(
            _Queue(priority, lanes[pk].turns.get(str(payer), 0), oldest, lanes[pk], payer)
            for pk, payer, priority, oldest in groups
        )
        # Those with nothing waiting are forgotten, and go first when they come back.
        self._turns: dict[int, dict[str, int]] = {pk: {} for pk in lanes}
        for queue in self._queues:
            self._turns[queue.lane.pk][str(queue.payer_id)] = queue.last_turn
        self._clock = int(shared_now().timestamp() * 1e6) if lanes else 0
        self._served: set[int] = set()

    def offers(self, free: Callable[[Lane], int]) -> Iterator[Chunk]:
        """Chunks in turn. A queue whose chunk is not `served` gets no further turn in this claim.

        `free` gives how many more calls a lane could take at that moment.
        """
        while self._queues:
            queue = heapq.heappop(self._queues)
            if not (calls := free(queue.lane)):
                continue
            queue.chunks = queue.chunks or self._first_chunks(queue, calls)
            if chunk := next(queue.chunks, None):
                before = self._clock
                yield chunk
                if self._clock > before:
                    queue.last_turn = self._clock
                    heapq.heappush(self._queues, queue)

    def served(self, chunk: Chunk) -> None:
        self._clock += 1
        self._turns[chunk.lane_id][str(chunk.job.payer_id)] = self._clock
        self._served.add(chunk.lane_id)

    def save(self) -> None:
        for lane_id in self._served:
            Lane.objects.filter(pk=lane_id).update(turns=self._turns[lane_id])

    def _first_chunks(self, queue: _Queue, calls: int) -> Iterator[Chunk]:
        chunks = self._waiting.filter(
            lane=queue.lane, job__payer=queue.payer_id, priority=queue.priority
        )
        in_order = chunks.select_related("job__payer").order_by("position", "pk")
        # Full chunks fill the lane in one page. Short ones take more, lest others get their place.
        start, page = 0, -(-calls // queue.lane.width(CHUNK_SIZE))
        while True:
            found = list(in_order[start : start + page])
            for chunk in found:
                chunk.lane = queue.lane
                yield chunk
            if len(found) < page:
                return
            start, page = start + page, page * 2

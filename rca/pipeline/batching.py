"""How much input the worker takes, and when it stores it. These choices change speed and memory, never the rows."""

from collections.abc import Sequence

import msgspec

from rca.ingest.sources.protocol import BATCH_BYTES


class Batching(msgspec.Struct, frozen=True):
    processes: int
    batches_a_process: int = 9
    batches_a_round: int = 12
    gather_seconds: float = 3.0
    shortest_wait_seconds: float = 0.03
    """Every request wakes the worker, so while batches are being prepared it rests this long between rounds."""
    trickle_seconds: float = 1.0
    quiet_seconds: float = 0.3
    """Input has stopped if none was taken for this long."""

    def has_room(self, sizes: Sequence[int]) -> bool:
        """Whether to take another batch, given the bytes of each that is taken and not yet stored."""
        batches = sum(max(size // BATCH_BYTES, 1) for size in sizes)
        return len(sizes) < 2 or batches < max(self.processes, 1) * self.batches_a_process

    def takes_partial(self, pending: int) -> bool:
        """Whether to take a batch that is not full, which is better than leaving a process idle."""
        return pending < max(self.processes, 1)

    def pause_after(self, size: int) -> float:
        """A round costs as much as thousands of spans, so after a small batch only full ones are taken for a while."""
        return self.trickle_seconds if size < BATCH_BYTES // 4 else 0.0

    def should_store(self, ready: int, pending: int, waited_seconds: float) -> bool:
        """A round has a fixed cost, so under load it gathers several batches while the processes have others to do."""
        return ready >= min(self.batches_a_round, pending - self.processes) or waited_seconds >= self.gather_seconds

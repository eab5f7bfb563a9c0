"""Whether a turn costs more late in a session than early, when every call pauses and is answered in the next trace."""

import statistics
import tempfile
import time
from contextlib import closing
from pathlib import Path

from rca.storage.engine import open_embedded
from rca.storage.schema import migrate
from rca.storage.state.database import open_state
from tests.pipeline.conftest import Pipeline
from tests.pipeline.test_sessions import asking, resuming, running

_TIMED_PAIRS = 9


def pair(session, number):
    """Call ids repeat, and a fifth of the calls fail."""
    first, ran = 10**6 * session + 2 * number + 1, [running()] if number % 5 else []
    result = {"refunded": 999} if ran else "Error: no such order"
    return [
        asking(first, minutes=2 * number, session=str(session)),
        resuming(first + 1, result, *ran, minutes=2 * number + 1, session=str(session)),
    ]


def seconds_a_turn(pipeline, session, number):
    """Processor time, since the time on the clock is mostly the wait for a batch to fill."""
    began = time.process_time()
    for spans in pair(session, number):
        pipeline.drain(spans)
    return (time.process_time() - began) / 2


def main(lengths=(10, 500, 5000)):
    with tempfile.TemporaryDirectory() as folder, closing(open_embedded(Path(folder) / "engine")) as engine:
        migrate(engine)
        pipeline = Pipeline(engine, open_state(f"sqlite:///{folder}/state.db"), Path(folder))
        for session, turns in enumerate(lengths):
            for start in range(0, turns // 2, 250):
                numbers = range(start, min(start + 250, turns // 2))
                pipeline.drain([span for number in numbers for spans in pair(session, number) for span in spans])
        # The sessions take turns, so that a busy host slows each alike.
        rounds = [
            [seconds_a_turn(pipeline, session, turns // 2 + later) for session, turns in enumerate(lengths)]
            for later in range(_TIMED_PAIRS)
        ]
        assert len(pipeline.calls()) == sum(turns // 2 + _TIMED_PAIRS for turns in lengths)
    for turns, seconds in zip(lengths, zip(*rounds, strict=True), strict=True):
        print(f"after {turns:,} turns: {statistics.median(seconds) * 1000:.0f} ms of processor time a turn")


if __name__ == "__main__":
    main()

import os
import tempfile
import time
from concurrent.futures import BrokenExecutor, wait
from functools import partial

import pyarrow as pa
import pytest

from rca.pipeline.processes import Processes
from rca.pipeline.transfer import pack
from rca.storage.arrow import TableFile


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return tmp_path


@pytest.fixture
def processes(scratch):
    processes = Processes(1)
    yield processes
    processes.close()


def test_a_table_file_made_by_another_process_lasts_as_long_as_our_object(processes, scratch):
    table = pa.table({"text": ["a", None], "lists": [[1], []]})
    file = processes.submit(0, partial(TableFile, table), isolated=True).result(60)
    processes.close()
    assert file.read() == table
    del file
    assert list(scratch.iterdir()) == []


def test_work_that_never_ran_leaves_no_input_behind(processes, scratch):
    works = [processes.submit(0, partial(time.sleep, 60), isolated=True) for _ in range(5)]
    processes.close()
    assert not wait(works, 60).not_done
    assert list(scratch.iterdir()) == []


def test_work_goes_on_after_a_process_has_died(processes):
    with pytest.raises(BrokenExecutor):
        processes.result(processes.submit(0, partial(os._exit, 1), isolated=True))
    assert processes.result(processes.submit(0, os.getppid, isolated=True)) == os.getpid()


def test_a_value_that_cannot_be_packed_leaves_no_files(scratch):
    with pytest.raises(TypeError):
        pack([TableFile(pa.table({"n": [1]})), (number for number in ())])
    assert list(scratch.iterdir()) == []

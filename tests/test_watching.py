import pytest

from rca.model.errors import BadInput
from rca.watching import FileWatcher, WatchedFile


def number_in(path):
    if path is None:
        return 0
    if not path.read_text().isdigit():
        raise BadInput(f"{path.name} holds no number")
    return int(path.read_text())


def test_added_edited_and_removed_files_are_reported_once(tmp_path):
    first, second, watcher = tmp_path / "a", tmp_path / "b", FileWatcher()
    first.write_text("1")
    assert watcher.changed([first]) == {first}
    assert watcher.changed([first]) == set()
    first.write_text("12")
    second.write_text("1")
    assert watcher.changed([first, second]) == {first, second}
    assert watcher.changed([second]) == {first}


def test_a_bad_edit_keeps_the_last_good_value_until_it_is_mended(tmp_path):
    path = tmp_path / "number"
    watched = WatchedFile(path, number_in)
    assert watched.current() == 0
    path.write_text("7")
    assert watched.current() == 7
    path.write_text("seven")
    assert (watched.current(), watched.problems) == (7, ["number holds no number (its earlier content stays in force)"])
    path.unlink()
    assert (watched.current(), watched.problems) == (0, [])


def test_a_bad_file_stops_the_start(tmp_path):
    (tmp_path / "number").write_text("seven")
    with pytest.raises(BadInput, match="no number"):
        WatchedFile(tmp_path / "number", number_in)

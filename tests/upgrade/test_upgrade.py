"""The data folder of each release opens under the current code. The service is used only as a process."""

import json

import pytest

from tests.upgrade.checks import UpgradeChecks, differences, upgraded
from tests.upgrade.deployment import ROOT, migration_checksums, read_recording, releases, unpack


@pytest.fixture(scope="module", params=releases(), ids=lambda release: release.name)
def release(request):
    return request.param


@pytest.fixture(scope="module")
def upgrade(release, tmp_path_factory):
    folder = tmp_path_factory.mktemp("upgrade")
    unpack(release, "embedded", folder)
    with upgraded(release, read_recording(release, "embedded"), folder / "data") as running:
        yield running


class TestEmbedded(UpgradeChecks):
    pass


def test_released_migrations_are_unchanged(release):
    released, current = json.loads((release / "migrations.json").read_text()), migration_checksums(ROOT)

    assert released
    changed = [name for name, checksum in released.items() if current.get(name) != checksum]
    assert not changed, "Stored data has already been through these. Put them back, and add a new migration."


@pytest.mark.parametrize(
    ("current", "expected"),
    [
        ({"items": [{"id": 1, "new": 2}], "more": 3}, []),
        ({"items": [{"id": 2}]}, ["answer.items[0].id was 1 and is 2"]),
        ({"items": [{}]}, ["answer.items[0].id is missing"]),
        ({"items": [{"id": 1}, {"id": 1}]}, ["answer.items had 1 items and has 2"]),
        ({"items": None}, ["answer.items was [{'id': 1}] and is None"]),
    ],
)
def test_an_answer_may_gain_fields_and_change_in_no_other_way(current, expected):
    assert list(differences({"items": [{"id": 1}]}, current, "answer")) == expected

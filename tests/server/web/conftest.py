import pytest

from tests.server.web.story import story_service


@pytest.fixture(scope="package")
def story(tmp_path_factory):
    """Shared by the tests that change nothing."""
    with story_service(tmp_path_factory.mktemp("story") / "data") as service:
        yield service

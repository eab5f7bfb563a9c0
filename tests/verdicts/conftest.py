import pytest

from rca.verdicts.judge import Judge


@pytest.fixture(scope="module")
def judge(shared_engine):
    return Judge(shared_engine)

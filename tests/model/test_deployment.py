import pytest

from rca.model.deployment import is_production


@pytest.mark.parametrize(
    "name",
    ["staging", "staging-eu", "pre-prod", "PreProd", "non_production", "qa", "QA2", "eu.dev", "loadTest", "ci", "uat"],
)
def test_an_environment_with_a_word_like_staging_is_not_production(name):
    assert not is_production(name)


@pytest.mark.parametrize("name", ["production", "prod-eu", "latest", "city", "devices", "on-prem", "default", "", None])
def test_any_other_environment_is_production(name):
    assert is_production(name)

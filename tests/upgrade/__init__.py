import pytest

# The checks are shared by two test files, so pytest would not explain their failed assertions by itself.
pytest.register_assert_rewrite("tests.upgrade.checks")

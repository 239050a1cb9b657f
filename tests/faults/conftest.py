import pytest

pytest.register_assert_rewrite("support.recovery")


def pytest_addoption(parser):
    parser.addoption("--reads", action="store_true",
                     help="fail the calls that change nothing, instead of the others")

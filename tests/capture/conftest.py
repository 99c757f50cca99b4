from tests.support.console import agent, endpoint  # noqa: F401

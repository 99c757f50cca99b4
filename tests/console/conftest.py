from tests.support.console import agent, endpoint, owner  # noqa: F401

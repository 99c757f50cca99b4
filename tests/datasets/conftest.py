from tests.playback.conftest import offline  # noqa: F401
from tests.support.console import agent, owner  # noqa: F401

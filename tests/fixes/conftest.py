from tests.playback.conftest import offline  # noqa: F401

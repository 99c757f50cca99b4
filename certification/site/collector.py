"""Most of what our processes allocate is code and records that they keep to the end."""

import atexit
import gc


def collect_less() -> None:
    gc.set_threshold(50_000)
    # Taking it all apart on the way out is a third of a short command's time.
    atexit.register(gc.freeze)

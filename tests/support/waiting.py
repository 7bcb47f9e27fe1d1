"""Waiting on a condition."""

import time
from collections.abc import Callable

# Only a hang should reach this, even on a busy machine under sanitizers.
TIMEOUT_SECONDS = 180


def wait_until[T](condition: Callable[[], T], what: str = "a condition") -> T:
    """Returns the first true value of `condition`."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(0.01)
    return value

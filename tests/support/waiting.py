import time


def eventually(check, timeout=30):
    """The first true result of `check`. The timeout only ends a test that would hang; it measures nothing."""
    began = time.monotonic()
    while not (result := check()):
        waited = time.monotonic() - began
        assert waited < timeout, f"Still {result!r} after {timeout} seconds"
        # Asking often for long would take the CPU from what is awaited.
        time.sleep(min(0.04 + waited / 10, 1.5))
    return result

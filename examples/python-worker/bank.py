"""A stand-in for real work."""

import itertools
import time

calls = itertools.count(1)


def charge(order: str) -> None:
    """Fails at its first call, and takes a second at each later one."""
    print("charging", order)
    if next(calls) == 1:
        raise TimeoutError("the bank is busy")
    time.sleep(1)
    print("charged", order)

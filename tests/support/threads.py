from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

from django.db import connection


def in_thread(function):
    """Wrap `function` to run on a database connection of its own, and close it."""

    def run(*arguments):
        try:
            return function(*arguments)
        finally:
            connection.close()

    return run


def together(function, count):
    """Start `function(n)` in `count` threads at one moment, and give the results."""
    barrier = Barrier(count)

    def after_the_barrier(number):
        barrier.wait()
        return function(number)

    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(in_thread(after_the_barrier), range(count)))

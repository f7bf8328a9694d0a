"""What benchmark.py and suites.py are made of. It is no part of the installed package."""

WORKERS = 2  # on each side, with one thread each
START_TIMEOUT = 600  # seconds; only a failure waits this long

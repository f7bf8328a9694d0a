"""The client process of benchmark.py: it runs and times the rounds that it is asked for."""

import gc
import time

from measuring.channel import attach, first_line
from measuring.workloads import WORKLOADS, increment

SETTLE = 0.2  # seconds


def main() -> None:
    channel, connection = attach()
    while True:
        name, at = channel.recv()
        try:
            timed = WORKLOADS[name].prepare(connection, at)
            began = time.monotonic()
            answer = timed()
            ended = time.monotonic()
            # A call queues behind whatever a scheduler still has to tidy, which must not fall in another's turn.
            del timed
            if not at.tiny:
                gc.collect()
                time.sleep(SETTLE)
                connection.call(increment, 0)
            channel.send((began, ended, answer))
        except Exception as error:
            channel.send(first_line(error))


if __name__ == "__main__":
    main()

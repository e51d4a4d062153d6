"""Things that tests send to worker processes, which must be able to import them."""

import os
from pathlib import Path
from unittest.mock import patch

from cyboost._training.grower import Grower


def die_once(marker):
    """End this process as a crash would, unless another already has."""
    try:
        Path(marker).touch(exist_ok=False)
    except FileExistsError:
        return
    os._exit(1)


def die_once_while_growing(marker):
    """Have the first process that comes to its second tree die there."""
    grow, grown = Grower.grow, []

    def grow_or_die(*arguments, **options):
        if grown:
            die_once(marker)
        grown.append(True)
        return grow(*arguments, **options)

    patch.object(Grower, "grow", grow_or_die).start()


def live_on():
    patch.stopall()


class Tracer:
    """Writes down the process id wherever it is unpickled."""

    def __init__(self, log):
        self.log = log

    def __setstate__(self, state):
        self.log = state["log"]
        with open(self.log, "a") as file:
            print(os.getpid(), file=file)

    def arrivals(self):
        return [int(line) for line in Path(self.log).read_text().split()]

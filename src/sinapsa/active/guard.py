"""A script that ends the user's programs if the sampler dies without the chance to.

It reads the number of each process group that starts, and its negative when that group has ended.
Its input closes when the sampler exits, for whatever reason.
"""

import os
import signal
import sys
from contextlib import suppress

if __name__ == "__main__":
    groups: set[int] = set()
    for number in map(int, sys.stdin):
        (groups.add if number > 0 else groups.discard)(abs(number))
    for group in groups:
        with suppress(OSError):
            os.killpg(group, signal.SIGKILL)

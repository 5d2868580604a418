"""Running a command, and watching its time and memory."""

import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass

import psutil

RELEX = (sys.executable, "-m", "ray_relex")


@dataclass(frozen=True)
class Cost:
    """Peaks of resident memory, in MiB: the driver's, and that of the largest process under it."""

    seconds: float
    driver: float
    child: float


def measure(*command: object) -> Cost:
    with tempfile.TemporaryFile("w+") as output:
        started, peaks = time.perf_counter(), [0, 0]
        driver = psutil.Popen(list(map(str, command)), stdout=output, stderr=output)
        while True:
            with suppress(psutil.Error):
                below = [child.memory_info().rss for child in driver.children(recursive=True)]
                peaks = [max(peaks[0], driver.memory_info().rss), max([peaks[1], *below])]
            with suppress(psutil.TimeoutExpired):
                status = driver.wait(0.5)
                break
        seconds = time.perf_counter() - started
        if status:
            output.seek(0)
            sys.exit(output.read())
    return Cost(seconds, *(peak / 2**20 for peak in peaks))

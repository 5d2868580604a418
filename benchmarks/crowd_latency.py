"""The time from pressing a key to having the next page, for 50 simulated annotators on 100,000 items."""

import random
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import repeat
from pathlib import Path

import numpy as np

from ray_relex.crowd import people

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from campaigns import Simulated, make_campaign, served


def timed(link: str, pause: float) -> list[float]:
    annotator, draw, seconds = Simulated(link).look(), random.Random(link), []
    with annotator.client:
        while len(annotator.acknowledged) < 25:
            time.sleep(draw.uniform(0, 2 * pause))
            started = time.perf_counter()
            annotator.act()
            seconds.append(time.perf_counter() - started)
    return seconds


def main() -> None:
    print("| Mean pause between answers | Answers a second | Median, ms | 95% under, ms |\n" + "| --- " * 4 + "|")
    for pause in (2, 1, 0):
        with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(50) as threads:
            store = make_campaign(Path(folder), size=100_000, questions=2)
            with served(folder) as (_, address, _):
                links = [f"{address}/a/{people.invite(store, str(number))}" for number in range(50)]
                started = time.perf_counter()
                seconds = np.concatenate(list(threads.map(timed, links, repeat(pause))))
                rate = 50 * 25 / (time.perf_counter() - started)
            store.close()
        median, most = 1000 * np.quantile(seconds, [0.5, 0.95])
        print(f"| {pause} s | {rate:.0f} | {median:.0f} | {most:.0f} |", flush=True)


if __name__ == "__main__":
    main()

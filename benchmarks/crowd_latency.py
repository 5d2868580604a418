"""The time from pressing a key to having the next page, for 50 simulated annotators on 100,000 items."""

import random
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from ray_relex.crowd import people

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from campaigns import Simulated, make_campaign, served


def main() -> None:
    print("| Mean pause between answers | Answers a second | Median, ms | 95% under, ms |\n" + "| --- " * 4 + "|")
    for pause in (2, 1, 0):
        with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(50) as threads:
            store = make_campaign(Path(folder), size=100_000, questions=2)
            with served(folder) as (_, address, _):
                links = [f"{address}/a/{people.invite(store, str(number))}" for number in range(50)]
                crowd = [Simulated(link, partial(random.Random(link).uniform, 0, 2 * pause)) for link in links]
                started = time.perf_counter()
                list(threads.map(lambda annotator: annotator.work(25), crowd))
                rate = 50 * 25 / (time.perf_counter() - started)
            store.close()
        median, most = 1000 * np.quantile([time for one in crowd for time in one.seconds], [0.5, 0.95])
        print(f"| {pause} s | {rate:.0f} | {median:.0f} | {most:.0f} |", flush=True)


if __name__ == "__main__":
    main()

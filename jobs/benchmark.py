#!/usr/bin/env python3
"""`relex benchmark` as a Ray job."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from ray_relex.cli.app import main

if __name__ == "__main__":  # Each contender's process imports this file again.
    main(["benchmark", *sys.argv[1:]])

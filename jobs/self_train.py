#!/usr/bin/env python3
"""`relex train` as a Ray job. With no arguments, the demo."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from ray_relex.cli.app import main

main(["train", *sys.argv[1:]] if sys.argv[1:] else ["demo"])

"""The long fault run: three brokers and over a million posts, checked bucket by bucket against a replay."""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from support.faults import run_faults

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3, help="How often each fault strikes.")
    parser.add_argument("--posts-a-file", type=int, default=16_000)
    began_s = time.monotonic()
    with TemporaryDirectory() as folder:
        result = run_faults(Path(folder), **vars(parser.parse_args()), silence_s=60, brokers=3)
    print(f"exact after {(time.monotonic() - began_s) / 60:.0f} minutes: {result}")

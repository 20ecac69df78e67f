"""The long fault run: over a million posts and 62 faults, checked bucket by bucket against a replay."""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from support.faults import run_faults

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=2)
    began_s = time.monotonic()
    with TemporaryDirectory() as folder:
        result = run_faults(
            Path(folder), seed=parser.parse_args().seed, rounds=4, posts_a_file=16_000, silence_s=60
        )
    print(f"exact after {(time.monotonic() - began_s) / 60:.0f} minutes: {result}")

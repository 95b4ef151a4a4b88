"""`accelerate launch acan_train/run.py ...`, the same program as `acan train ...`."""

import sys

from acan_train.cli import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])

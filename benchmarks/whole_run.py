"""Times the whole `train` command, and takes its peak memory, in one checkout after another.

python -m benchmarks.whole_run ../earlier . -- DATA --source en --target de --epochs 2
"""

import csv
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

# It watches Keras, so that it works with any release.
WATCHED = """
import sys, time
from tf_transformer.cli import main, shared
from tf_transformer.process import pool_memory

pool_memory()
shared.load_tensorflow()
from keras.callbacks import CallbackList

original = CallbackList.on_train_batch_end
def noting(self, *arguments):
    if self.callbacks:  # the list of a user's own callbacks is called too, and is empty here
        print("batch", time.time())
    original(self, *arguments)
CallbackList.on_train_batch_end = noting
sys.exit(main.main())
"""


def measure(checkout, arguments):
    with tempfile.TemporaryDirectory() as run:
        command = [sys.executable, "-P", "-c", WATCHED, "train", *arguments, "--out", run]
        environment, began = os.environ | {"PYTHONPATH": checkout}, time.time()
        process = subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)
        ends = [float(line.split()[1]) - began for line in process.stdout if line[:6] == "batch "]
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"train failed in {checkout}")
        *_, last = csv.DictReader(Path(run, "history.csv").read_text().splitlines())
    return (
        f"first step after {ends[0]:.1f} s, twentieth after {ends[:20][-1]:.1f} s, "
        f"last of {len(ends):,} after {ends[-1]:.1f} s, valid BLEU {last['valid_bleu']}, "
        f"peak {usage.ru_maxrss / 1024:,.0f} MB"
    )


if __name__ == "__main__":
    split = sys.argv.index("--")
    for checkout in sys.argv[1:split]:
        print(f"{checkout}: {measure(checkout, sys.argv[split + 1 :])}", flush=True)

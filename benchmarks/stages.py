"""Where a process's time goes, from py-spy's samples: `taskset -c 0 python benchmarks/stages.py COMMAND...`.

It is kept to one core because threads are sampled by the clock, and two at once would each count in full.
"""

import re
import signal
import subprocess
import sys
from collections import Counter
from contextlib import contextmanager, suppress
from tempfile import NamedTemporaryFile

# A thread that waits for polars' own threads is at work, so only these waits are left out.
WAITING = re.compile(
    r"\((?:threading|queue|selectors|concurrent/futures/thread|redis/_parsers/\w+)\.py:\d+\)$"
)
# A sample goes to the first stage whose pattern is in its stack.
STAGES = {
    "imports and loading the model": r"_find_and_load|LoadFromSerializedProto|Classifier\.__init__",
    "the LSTM, in ONNX Runtime": r"Session\.run",
    "the regex that splits words": r"split_words.*find_all",
    "cutting new words, in SentencePiece": r"Vocabulary\._encode",
    "the rest of a new word's vector": r"Classifier\._steps.*WordCache",
    "numbering and laying out words": r"split_words|Classifier\._steps|lay_out",
    "language, and the rest of scoring": r"Classifier\.",
    "matching": r"monitor/topics/",
    "decoding JSON and dates": r"ingest/(?:wire|files/)",
    "reading from Kafka": r"GroupReader",
    "the prefilter, repeated texts and copies' fingerprints": r"Pipeline\.",
    "finding and explaining shifts": r"ShiftBoard",
    "ids, counts, examples and outputs": r"",
}


@contextmanager
def sampling(pid, samples):
    """Adds to the Counter `samples` how often each stage was seen."""
    with NamedTemporaryFile("r") as stacks:
        options = f"--pid {pid} --rate 200 --format raw --idle --nonblocking --output {stacks.name}"
        spy = subprocess.Popen(["py-spy", "record", *options.split()], stdout=subprocess.DEVNULL)
        try:
            yield
        finally:
            with suppress(ProcessLookupError):
                spy.send_signal(signal.SIGINT)
            spy.wait()
        for stack, _, times in (line.rpartition(" ") for line in stacks):
            if stack and not WAITING.search(stack):
                samples[next(name for name, pattern in STAGES.items() if re.search(pattern, stack))] += int(
                    times
                )


def show_shares(samples):
    for stage in filter(samples.get, STAGES):
        print(f"| {stage} | {samples[stage] / samples.total():.0%} |")


if __name__ == "__main__":
    seen, command = Counter(), subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL)
    with sampling(command.pid, seen):
        command.wait()
    show_shares(seen)

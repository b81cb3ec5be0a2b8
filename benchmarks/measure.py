"""What every benchmark shares: a fresh process for each measurement, and plain tables."""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager

# Peers get one core too, and the linear algebra that suits this processor.
ONE_CORE = dict.fromkeys(
    ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "RAYON_NUM_THREADS"], "1"
)
PEER_PYTHON = os.environ.get("PEER_PYTHON", sys.executable)


@contextmanager
def clock():
    """Yields a dict that gains `cpu` and `wall` seconds on leaving."""
    times, cpu, wall = {}, time.process_time(), time.perf_counter()
    yield times
    times |= {"cpu": time.process_time() - cpu, "wall": time.perf_counter() - wall}


def peak_megabytes():
    """Of this process. On Linux, ru_maxrss would include the parent's at the fork."""
    if os.path.exists("/proc/self/status"):
        with open("/proc/self/status") as status:
            return next(int(line.split()[1]) for line in status if "VmHWM" in line) / 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def apart(case, *arguments, peer=False):
    """Run `case(*arguments)` of the running script in a new process, and return its dict."""
    environment = {k: v for k, v in os.environ.items() if not k.startswith("OPENBLAS")} | ONE_CORE
    words = [PEER_PYTHON if peer else sys.executable, sys.argv[0], "--case", case.__name__]
    done = subprocess.run(
        [*words, json.dumps(arguments)], env=environment, stdout=subprocess.PIPE, check=True
    )
    return json.loads(done.stdout.splitlines()[-1])


def process(arguments, folder, typed=b"", **variables):
    """Wall seconds, CPU seconds and peak megabytes of one whole Python process."""
    with tempfile.TemporaryFile() as said:
        start = time.perf_counter()
        with subprocess.Popen(
            [sys.executable, *arguments],
            cwd=folder,
            env=os.environ | variables,
            stdin=subprocess.PIPE,
            stdout=said,
            stderr=said,
        ) as run:
            run.stdin.write(typed)
            run.stdin.close()
            _, status, usage = os.wait4(run.pid, 0)
        wall = time.perf_counter() - start
        if status:
            said.seek(0)
            raise SystemExit(f"{arguments} failed:\n{said.read().decode()}")
    peak = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return {"wall": wall, "cpu": usage.ru_utime + usage.ru_stime, "peak": peak}


def run_script(main):
    """Run one case if `apart` asks for it, and otherwise the whole benchmark."""
    if sys.argv[1:2] != ["--case"]:
        main()
        return
    result = main.__globals__[sys.argv[2]](*json.loads(sys.argv[3]))
    print(json.dumps(result | {"peak": peak_megabytes()}))


def heading(title, *columns):
    """Start a Markdown table."""
    print(f"\n{title}\n\n| {' | '.join(columns)} |\n|{'---|' * len(columns)}", flush=True)


def row(*cells):
    """A line of it."""
    print(f"| {' | '.join(map(str, cells))} |", flush=True)

"""Disturbing a running sweep."""

import signal
import subprocess
import time
from functools import partial

import pandas as pd
import psutil
from studies import COMMAND, stored

import raybench


def wait_for(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return found


def start(study, out, *arguments):
    words = [*COMMAND, "sweep", study, "--out", out, *arguments]
    heed_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a shell's background jobs ignore it
    return psutil.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, preexec_fn=heed_ctrl_c)


def interrupt(sweep, how):
    """Signal the sweep's own process. Returns its status and output, once none of its processes is left."""
    processes = sweep.children(recursive=True)
    sweep.send_signal(how)
    output, _ = sweep.communicate(timeout=30)
    wait_for(lambda: not any(map(alive, processes)), seconds=20)
    assert "Traceback" not in output
    return sweep.returncode, output


def alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def assert_undisturbed(out, reference, finished=None):
    """The same predictions as in `reference`, and no task that had `finished` was done again."""
    pd.testing.assert_frame_equal(
        raybench.load(out).predictions, raybench.load(reference).predictions, check_exact=True
    )
    assert (finished or {}).items() <= stored(out).items()

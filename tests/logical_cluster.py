"""A real Ray cluster whose GPUs are only declared, in namespaces where nothing can leave or outlive the script.

    python logical_cluster.py STUDY OUT

It may have two workers. One arrives late and the other never; later the first dies, and is replaced.
"""

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
from errands import Errand, ParallelErrand
from faults import start, wait_for
from namespaces import loopback_up

from raybench.config.settings import Gpu
from raybench.engine.client import Engine
from raybench.engine.messages import EngineSetup
from raybench.engine.nodes import LOGICAL_GPUS
from raybench.hardware.machine import Hardware
from raybench.storage.store import Store

RAY = [sys.executable, "-m", "ray.scripts.scripts", "start", "--object-store-memory=100000000", "--disable-usage-stats"]
HEAD = "127.0.0.2"  # Ray would replace 127.0.0.1 with whatever the host's name resolves to
LONG = 900


def start_worker(address):
    """Returns the worker's raylet."""
    subprocess.run(
        [*RAY, f"--address={HEAD}:6379", f"--node-ip-address={address}", "--num-cpus=1", "--num-gpus=1"], check=True
    )
    return max((p for p in psutil.process_iter() if p.name() == "raylet"), key=lambda p: p.pid)


def main(study, out):
    loopback_up()
    subprocess.run(["mount", "-t", "tmpfs", "none", "/run"], check=True)
    os.environ.update(
        {LOGICAL_GPUS: "1"},
        PATH=f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        PYTHONPATH=os.pathsep.join(sys.path),
        RAY_TMPDIR="/run",
        RAY_AUTH_MODE="token",
        RAY_AUTH_TOKEN="only for this test",
        RAY_enable_worker_prestart="0",
        RAY_prestart_worker_first_driver="0",
        RAY_worker_niceness="0",
        RAY_health_check_period_ms="500",
        GLOO_SOCKET_IFNAME="lo",
    )
    subprocess.run([*RAY, "--head", f"--node-ip-address={HEAD}", "--num-cpus=0", "--num-gpus=0"], check=True)

    sweep = start(study, out, "--address", "http://127.0.0.1:8265", "--set", "tracking=tensorboard")
    for line in sweep.stdout:
        print(line, end="", flush=True)
        if line.startswith("Waiting for a worker"):
            break
    raylet = start_worker("127.0.0.3")
    print(sweep.communicate(timeout=LONG)[0], flush=True)
    assert sweep.returncode == 0

    store = Store(str(Path("errands").resolve()))
    setup = EngineSetup(store, Hardware(2, 1, 0, 1, 2**34), 1, Gpu())
    with Engine(lambda: setup, Path("engine.log"), autoscaling=True, say=print) as engine:
        assert engine.submit(Errand("holds the only GPU")).result(LONG).error is None
        finished = engine.submit(generator := ParallelErrand("hangs once"))
        wait_for(lambda: finished.done() or generator.attempts(store), LONG)
        for process in [*raylet.children(recursive=True), raylet]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        start_worker("127.0.0.4")
        assert finished.result(LONG).error is None
        assert generator.attempts(store) == 2
        assert engine.submit(Errand("gets the GPU back")).result(LONG).error is None


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Every fault, in every stage: `pytest tests/slow`."""

import signal
import subprocess
import time

import psutil
import pytest
import yaml
from faults import assert_undisturbed, interrupt, start, wait_for
from studies import COMMAND, command, stored, write_study


@pytest.fixture(scope="module")
def longer(tmp_path_factory):
    """A study whose every stage lasts long enough to be hit, and its undisturbed results."""
    folder = tmp_path_factory.mktemp("longer")
    study = yaml.safe_load((file := write_study(folder)).read_text())
    study["sources"]["stylegan"] |= {"kimg": 1.2, "snapshots": 4}
    file.write_text(yaml.safe_dump(study | {"train": {"epochs": 18, "batch_size": 8}}, sort_keys=False))
    assert command("sweep", file, "--out", folder / "out").returncode == 0
    return file, folder / "out"


def has(out, stage):
    return any(out.glob(f"store/{stage}/*/entry.json"))


@pytest.mark.parametrize(("how", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 1), (signal.SIGKILL, -9)])
def test_the_driver_is_stopped_in_every_stage(longer, tmp_path, how, status):
    (study, reference), out, finished = longer, tmp_path / "out", {}

    def count(stage):
        return sum(key.startswith(stage) for key in stored(out))

    moments = {
        "reading": lambda: (out / ".raybench.lock").exists(),
        "starting Ray": lambda: len(sweep.children(recursive=True)) > 1,
        "search": lambda: has(out, "trial"),
        "generator": lambda: has(out, "snapshot"),
        "scoring": lambda: has(out, "score"),
        "runs": lambda: count("run") >= 7,
    }
    for moment in moments.values():
        sweep = start(study, out)
        wait_for(moment)
        assert interrupt(sweep, how)[0] == status
        finished = stored(out) | finished
    sweep = start(study, out)
    wait_for(lambda: (out / "samples.parquet").exists())  # while the results are written
    interrupt(sweep, how)
    assert command("sweep", study, "--out", out).returncode == 0
    assert_undisturbed(out, reference, finished)


def test_a_trials_worker_and_the_generators_worker_die(longer, tmp_path):
    (study, reference), out = longer, tmp_path / "out"
    sweep = start(study, out)

    def kill(title):
        def find():
            try:
                return next((p for p in sweep.children(recursive=True) if title in " ".join(p.cmdline())), None)
            except psutil.Error:
                return None

        wait_for(find).kill()

    wait_for(lambda: has(out, "trial"))
    kill("ray::RaybenchTrial")
    wait_for(lambda: has(out, "snapshot"))
    kill("ray::RayTrainWorker")
    finished = stored(out)
    assert sum(key.startswith("snapshot") for key in finished) < 4
    output, _ = sweep.communicate(timeout=400)
    assert sweep.returncode == 0, output
    assert_undisturbed(out, reference, finished)


def test_the_disk_fills(longer, tmp_path):
    """On a small file system that only this test's commands can see."""
    (study, reference), disk = longer, tmp_path / "disk"
    disk.mkdir()
    script = """
        mount -t tmpfs -o size=1200k none disk
        "$@"; echo "status $?"
        cp -a disk/out full
        mount -o remount,size=100m disk
        "$@" && cp -a disk/out out
    """
    words = [
        "unshare",
        "--map-root-user",
        "--mount",
        "sh",
        "-c",
        script,
        "sh",
        *COMMAND,
        "sweep",
        study,
        "--out",
        "disk/out",
    ]
    done = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, timeout=500)
    assert done.returncode == 0, done.stderr
    assert "status 1" in done.stdout
    assert "raybench: the disk is full" in done.stderr
    assert "Traceback" not in done.stderr
    assert has(tmp_path / "full", "run")
    assert_undisturbed(tmp_path / "out", reference, stored(tmp_path / "full"))


def test_s3_fails_for_a_while(longer, s3, tmp_path):
    (study, reference), sweep = longer, start(longer[0], s3.uri, "--yes")

    def entries():
        listed = s3.client.list_objects_v2(Bucket=s3.bucket).get("Contents", [])
        return {each["Key"]: each["LastModified"] for each in listed if each["Key"].endswith("entry.json")}

    wait_for(lambda: time.sleep(0.5) or any("/snapshot/" in key for key in entries()))
    finished, s3.failing = entries(), True
    time.sleep(30)
    s3.failing = False
    output, _ = sweep.communicate(timeout=400)
    assert sweep.returncode == 0, output
    assert s3.refused > 10
    assert finished.items() <= entries().items()
    assert_undisturbed(tmp_path / "reports" / study.stem, reference)

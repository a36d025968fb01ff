"""The quick faults. The rest are in slow/test_faults_everywhere.py."""

import shutil
import signal
import threading

import pytest
from faults import assert_undisturbed, interrupt, start, wait_for
from rich.console import Console
from studies import command, stored

import raybench
from raybench.engine.progress import Progress
from raybench.engine.status import Heartbeat
from raybench.storage.store import Store


def test_ctrl_c_then_kill_then_the_same_command(swept, copy, inline):
    for stage in ("trial", "run", "prediction"):
        shutil.rmtree(copy / "store" / stage)
    sweep = start(swept.study, copy)
    wait_for(lambda: any(copy.glob("store/trial/*/entry.json")))
    status, output = interrupt(sweep, signal.SIGINT)
    assert (status, output.splitlines()[-1]) == (130, "raybench: interrupted; the same command resumes")
    assert "State: stopped" in command("status", copy).stdout

    finished, sweep = stored(copy), start(swept.study, copy)
    wait_for(lambda: (copy / "ray.log").exists() and len(sweep.children(recursive=True)) > 3)
    assert "State: running" in command("status", copy).stdout
    wait_for(lambda: len(stored(copy)) > len(finished))
    assert interrupt(sweep, signal.SIGKILL)[0] == -signal.SIGKILL

    finished = stored(copy) | finished
    raybench.sweep(swept.study, out=copy, quiet=True)
    assert inline
    assert_undisturbed(copy, swept.out, finished)
    assert "State: finished" in command("status", copy).stdout


def test_real_images_are_uploaded_only_with_consent_and_only_once(swept, s3, inline):
    """They are 84 images, and the masks of the 18 test images."""
    with pytest.raises(
        raybench.InputError, match=r"upload 102 prepared images to s3://bucket-\d+/study/store; pass --yes"
    ):
        raybench.sweep(swept.study, out=s3.uri, quiet=True)
    assert not [key for key in keys(s3) if "/pack/" in key]

    results = raybench.sweep(swept.study, out=s3.uri, yes=True, quiet=True)
    assert_undisturbed(results.folder, swept.out)
    assert {"study/report.html", "study/predictions.parquet", "study/pictures/0.png"} <= keys(s3)
    assert not [key for key in keys(s3) if "/scratch/" in key and not key.endswith("/")]

    raybench.sweep(swept.study, out=s3.uri, overrides={"margin": 0.02}, quiet=True)
    assert len([key for key in keys(s3) if key.startswith("study/archive/") and key.endswith("report.html")]) == 1


def keys(s3):
    return {entry["Key"] for entry in s3.client.list_objects_v2(Bucket=s3.bucket).get("Contents", [])}


def test_a_failing_s3_is_waited_for(s3):
    store = Store(s3.uri)
    s3.failing = True
    writer = threading.Thread(target=store.write, args=["a/b", {"score": 1}])
    writer.start()
    wait_for(lambda: s3.refused > 6)  # more than the S3 library's own retries
    s3.failing = False
    writer.join(60)
    assert store.find("a/b") == {"score": 1}


def test_a_second_sweep_on_the_same_uri_is_refused(swept, s3):
    store = Store(s3.uri.replace("/study?", "/study/store?"))
    with (
        Heartbeat(store, Progress(store, Console(quiet=True))),
        pytest.raises(raybench.InputError, match="another sweep"),
    ):
        raybench.sweep(swept.study, out=s3.uri, yes=True, quiet=True)


def test_a_bucket_that_does_not_exist_is_refused_at_once(swept, s3):
    with pytest.raises(raybench.InputError, match="cannot write to s3://absent"):
        raybench.sweep(swept.study, out=s3.uri.replace(s3.bucket, "absent"), quiet=True)

"""Machines that differ from the developer's: containers, unusable GPUs, Windows."""

import os
import subprocess
import sys
import warnings
from types import SimpleNamespace

import pytest
import torch

from raybench import InputError
from raybench.hardware import cgroups, machine

GIB = 2**30
CUDA_13 = ["sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120", "compute_120"]


@pytest.mark.parametrize(
    ("membership", "files", "cores", "gib"),
    [
        ("0::/", {"cpu.max": "50000 100000", "memory.max": 4 * GIB, "memory.current": GIB}, 1, 3),
        ("0::/", {"cpu.max": "max 100000", "memory.max": "max", "memory.current": GIB}, 64, 500),
        (
            "0::/slurm/job/step",  # the limits are the job's, and most of its memory is cached files
            {
                "slurm/job/cpu.max": "600000 100000",
                "slurm/job/memory.max": 8 * GIB,
                "slurm/job/memory.current": 7 * GIB,
                "slurm/job/memory.stat": f"anon {GIB}\ninactive_file {4 * GIB}\nactive_file {2 * GIB}",
                "slurm/job/step/cpu.max": "max 100000",
            },
            6,
            7,
        ),
        (
            "4:memory:/docker/abc\n2:cpu,cpuacct:/docker/abc",  # version 1, with the container's group as the root
            {
                "cpu,cpuacct/cpu.cfs_quota_us": 250000,
                "cpu,cpuacct/cpu.cfs_period_us": 100000,
                "memory/memory.limit_in_bytes": 4 * GIB,
                "memory/memory.usage_in_bytes": 3 * GIB,
                "memory/memory.stat": f"inactive_file 1\ntotal_inactive_file {GIB}",
            },
            2,
            2,
        ),
    ],
)
def test_a_containers_limits_count(tmp_path, monkeypatch, membership, files, cores, gib):
    for name, content in (files | {"membership": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    monkeypatch.setattr(cgroups, "ROOT", tmp_path)
    monkeypatch.setattr(cgroups, "MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(128), raising=False)
    monkeypatch.setattr("psutil.cpu_count", lambda logical: 64)
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=500 * GIB))
    hardware = machine.this_machine()
    assert (hardware.cores, hardware.memory) == (cores, gib * GIB)


@pytest.fixture
def card(monkeypatch, tmp_path):
    """Makes PyTorch's CUDA 13 build see a card."""

    def install(capability=(8, 0), complaint=None, count=1):
        def is_available():
            if complaint:
                warnings.warn(complaint, stacklevel=1)
            return bool(count) and not complaint

        properties = SimpleNamespace(name="card", major=capability[0], minor=capability[1], total_memory=16 * GIB)
        monkeypatch.setattr(torch.version, "cuda", "13.0")
        monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: True)
        monkeypatch.setattr(torch.cuda, "is_available", is_available)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: count)
        monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: CUDA_13)
        monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: properties)

    monkeypatch.setattr(machine, "DEVICE_FILES", tmp_path)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return install


@pytest.mark.parametrize("capability", [(7, 5), (8, 9), (9, 0), (12, 1), (13, 0)])
def test_supported_cards_are_used(card, capability):
    card(capability)
    assert machine.this_machine().gpu_memory == 16 * GIB


def test_an_old_card_or_driver_is_refused(card):
    card((7, 0))
    with pytest.raises(InputError, match=r"kernels for sm_75, .* is sm_70\. Install"):
        machine.this_machine()
    card(complaint="CUDA initialization: The NVIDIA driver on your system is too old (found version 12020).")
    with pytest.raises(InputError, match=r"needs a driver for CUDA 13.0 .*too old \(found version 12020"):
        machine.this_machine()


def test_a_card_that_pytorch_does_not_see_is_refused_unless_it_was_hidden(card, tmp_path, monkeypatch):
    card(count=0)
    assert not machine.this_machine().on_gpu
    with pytest.raises(InputError, match="offers no device"):
        machine.check_gpus(required=True)
    (tmp_path / "nvidia0").touch()
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: False)
    with pytest.raises(InputError, match="built without CUDA"):
        machine.this_machine()
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert not machine.this_machine().on_gpu


@pytest.mark.parametrize(("mode", "exclusive"), [("Default", False), ("Exclusive_Process", True)])
def test_the_compute_mode_is_read(card, tmp_path, monkeypatch, mode, exclusive):
    card()
    (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho {mode}\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    assert machine.this_machine().exclusive is exclusive


@pytest.mark.parametrize("call", ["sys.exit(raybench.cli.main(['sweep']))", "raybench.sweep"])
def test_windows_is_refused_before_any_library_is_imported(call):
    program = f"import sys, raybench.cli; sys.platform = 'win32'; sys.modules['numpy'] = None; {call}"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode
    assert "only inside WSL 2" in done.stderr.splitlines()[-1]

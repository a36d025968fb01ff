"""Reaching a cluster that `ray up` has launched."""

from __future__ import annotations

import json
import logging
import os
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from raybench.errors import EngineError, InputError

DASHBOARD = 8265
SSH_OPTIONS = {
    # As in `ray up`, host keys are not remembered: clouds hand the same address to new machines.
    "StrictHostKeyChecking": "no",
    "UserKnownHostsFile": os.devnull,
    "IdentitiesOnly": "yes",
    "BatchMode": "yes",
    "ExitOnForwardFailure": "yes",
    "ConnectTimeout": 20,
    "ServerAliveInterval": 5,
    "ServerAliveCountMax": 3,
    "LogLevel": "ERROR",
}


@dataclass(frozen=True)
class Launched:
    written: dict[str, Any]
    config: dict[str, Any]
    """The file as `ray up` resolved it, with keys and node sizes filled in."""

    @staticmethod
    def find(file: Path) -> Launched | None:
        """The record that `ray up` left of this cluster, even if the file was edited since. Contacts nothing."""
        try:
            written = yaml.safe_load(file.read_bytes())
            identity = _identity(written)
        except (OSError, yaml.YAMLError, KeyError, TypeError, AttributeError):
            raise InputError(f"{file} cannot be read as a Ray cluster file") from None
        records = [
            path for path in Path(tempfile.gettempdir()).glob("ray-config-*") if path.stat().st_uid == os.getuid()
        ]
        for record in sorted(records, key=lambda path: path.stat().st_mtime, reverse=True):
            with suppress(OSError, ValueError, KeyError):
                if _identity(config := json.loads(record.read_bytes())["config"]) == identity:
                    return Launched(written, config)
        return None

    @property
    def name(self) -> str:
        return str(self.config["cluster_name"])

    @property
    def launchable(self) -> list[dict[str, float]]:
        """The resources of each worker that the cluster may have, or nothing where its provider cannot tell."""
        kinds = self.config["available_node_types"].values()
        nodes = [kind.get("resources", {}) for kind in kinds for _ in range(kind.get("max_workers", 0))]
        return sorted(nodes, key=lambda node: -node.get("GPU", 0))[: self.config["max_workers"]]

    def storage(self) -> str | None:
        """The URI under which the cluster's sweeps are stored."""
        storage: str | None = self.written["provider"].get("raybench_storage")
        if storage and "{account}" in storage:
            import boto3

            identity = boto3.client("sts", self.config["provider"].get("region")).get_caller_identity()
            return storage.replace("{account}", identity["Account"])
        return storage

    def head(self) -> str | None:
        """The head's address, or None if the cluster is down."""
        from ray.autoscaler.sdk import get_head_node_ip

        try:
            with hushed():
                return get_head_node_ip(self.config)
        except Exception as error:  # each cloud's library has errors of its own
            if isinstance(error, RuntimeError) and "not found" in str(error):
                return None
            raise EngineError(f"cannot ask where cluster '{self.name}' is: {error}") from None

    @contextmanager
    def tunnel(self, head: str) -> Iterator[str]:
        """A local address for the head's Jobs API, which listens on its loopback only."""
        with socket.socket() as free:
            free.bind(("127.0.0.1", 0))
            port = free.getsockname()[1]
        auth = self.config["auth"]
        settings = SSH_OPTIONS | {"ProxyCommand": auth.get("ssh_proxy_command")}
        options = [f"-o{name}={value}" for name, value in settings.items() if value]
        options += ["-i", key] if (key := auth.get("ssh_private_key")) else []
        # `cat` ends with its input, so the tunnel closes however this process ends.
        command = ["ssh", *options, "-L", f"127.0.0.1:{port}:127.0.0.1:{DASHBOARD}", "-l", auth["ssh_user"], "--", head]
        pipe = subprocess.PIPE
        with subprocess.Popen([*command, "cat"], stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True) as ssh:
            try:
                while not _listening(port):
                    if ssh.poll() is not None:
                        cause = ssh.communicate()[1].decode(errors="replace").strip()
                        raise EngineError(f"cannot reach cluster '{self.name}': {cause}")
                    time.sleep(0.1)
                yield f"http://127.0.0.1:{port}"
            finally:
                ssh.terminate()


@contextmanager
def hushed() -> Iterator[None]:
    """Keep Ray's chatter off the terminal. Its modules set their own levels, so no one logger would do."""
    before = logging.root.manager.disable
    logging.disable(logging.INFO)
    try:
        yield
    finally:
        logging.disable(before)


def _identity(config: dict[str, Any]) -> list[Any]:
    provider = [config["provider"].get(key) for key in ("type", "region", "project_id", "head_ip")]
    return [config.get("cluster_name", "default"), *provider]


def _listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0

"""Running a test's processes with loopback as their only network."""

import errno
import fcntl
import shutil
import socket
import struct
import subprocess

import pytest

SET_FLAGS, UP = 0x8914, 0x1


def isolated():
    """The start of a command that runs in a network, mounts and process table of its own. Skips where it cannot."""
    words = ["unshare", "--map-root-user", "--net", "--pid", "--mount-proc", "--fork", "--kill-child"]
    if not shutil.which("unshare"):
        pytest.skip("needs Linux's unshare")
    if (tried := subprocess.run([*words, "true"], capture_output=True, text=True)).returncode:
        pytest.skip(f"needs user namespaces: {tried.stderr.strip()}")
    return [*words, "sh", "-c", '"$@"; exit $?', "sh"]  # the first process must reap the orphans


def loopback_up():
    """Fails outside a new network namespace."""
    with socket.socket() as handle:
        assert handle.connect_ex(("127.0.0.1", 9)) == errno.ENETUNREACH
        fcntl.ioctl(handle, SET_FLAGS, struct.pack("16sH14x", b"lo", UP))

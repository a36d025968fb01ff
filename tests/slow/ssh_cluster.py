"""Launch a real cluster with `ray up`, sweep on it from outside, and kill a worker's host midway.

    sudo .venv/bin/python tests/slow/ssh_cluster.py

It needs root, sshd, rsync and iproute2, and a Python environment outside /tmp. The head and two workers are SSH
hosts with their own network, processes and storage, and none has raybench's code. This script and an S3 server
share their network, which has no route out. Everything vanishes when the script ends.
"""

import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import yaml

sys.path.insert(0, str(TESTS := Path(__file__).resolve().parents[1]))

from faults import assert_undisturbed, interrupt, start, wait_for
from s3 import CREDENTIALS, s3_server
from studies import command, write_study

import raybench
from raybench.engine.target import choose_target
from raybench.results.output import Output

LAPTOP, HOSTS = "10.77.0.1", {"head": "10.77.0.10", "worker1": "10.77.0.11", "worker2": "10.77.0.12"}
BIN, KEYS, PROJECT = Path(sys.executable).parent, Path("/run/keys"), Path("/tmp/project")
ISOLATE = ["unshare", "--net", "--pid", "--mount", "--uts", "--mount-proc", "--fork", "--kill-child"]

HOST = """
hostname {name}
for folder in /tmp /dev/shm {package}; do mount -t tmpfs none $folder; done
mkdir /tmp/home && cp {keys}/bashrc /tmp/home/.bashrc
[ {name} != worker2 ] || mount -t tmpfs none /run/almost-shared
mount --bind {keys}/passwd /etc/passwd
until ip link show {name}-in >/dev/null 2>&1; do sleep 0.1; done
ip link set lo up; ip addr add {address}/24 dev {name}-in; ip link set {name}-in up
/usr/sbin/sshd -D -f /dev/null -h {keys}/host -o AuthorizedKeysFile={keys}/user.pub -o StrictModes=no
"""


def shell(script):
    subprocess.run(["bash", "-ec", script], check=True)


def say(line):
    print(time.strftime("%H:%M:%S"), line, flush=True)


def start_hosts():
    shell(f"""
        mount -t tmpfs none /tmp; mount -t tmpfs none /run
        mkdir -p {KEYS} /run/sshd /run/almost-shared {PROJECT} /tmp/home
        for key in host user; do ssh-keygen -q -t ed25519 -N '' -f {KEYS}/$key; done
        sed 's|^root:.*|root:x:0:0::/tmp/home:/bin/bash|' /etc/passwd > {KEYS}/passwd
        ip link set lo up; ip link add net type bridge; ip addr add {LAPTOP}/24 dev net; ip link set net up
    """)
    names = "127.0.0.1 localhost\n" + "".join(f"{address} {name}\n" for name, address in HOSTS.items())
    (KEYS / "hosts").write_text(names)
    shell(f"mount --bind {KEYS}/hosts /etc/hosts")
    exported = CREDENTIALS | {"PATH": f"{BIN}:/usr/sbin:/usr/bin:/bin"}
    (KEYS / "bashrc").write_text("".join(f"export {name}={value}\n" for name, value in exported.items()))
    os.environ.update(exported, HOME="/tmp/home")
    hosts = {}
    for name, address in HOSTS.items():
        script = HOST.format(name=name, address=address, keys=KEYS, package=Path(raybench.__file__).parent)
        host = hosts[name] = subprocess.Popen([*ISOLATE, "bash", "-ec", script], cwd="/")
        wait_for(lambda pid=host.pid: Path(f"/proc/{pid}/ns/net").readlink() != Path("/proc/self/ns/net").readlink())
        shell(f"ip link add {name} type veth peer {name}-in netns {host.pid}; ip link set {name} master net up")
    return hosts


def write_project(storage):
    """The on-premises file as it ships, with this network's addresses and without installing anything."""
    cluster = yaml.safe_load((TESTS.parent / "clusters" / "on-premises.yaml").read_text())
    head, *workers = HOSTS.values()
    cluster["provider"] |= {"head_ip": head, "worker_ips": workers, "raybench_storage": storage}
    cluster |= {
        "auth": {"ssh_user": "root", "ssh_private_key": str(KEYS / "user")},
        "setup_commands": [],
        "file_mounts": {},
    }
    cluster["head_start_ray_commands"][-1] += " --object-store-memory=200000000"
    cluster["worker_start_ray_commands"][-1] += " --object-store-memory=200000000 --num-cpus=1"
    Path("cluster.yaml").write_text(yaml.safe_dump(cluster))
    study = yaml.safe_load(write_study(PROJECT).read_text()) | {"seeds": 10, "train": {"epochs": 30, "batch_size": 8}}
    Path("study.yaml").write_text(yaml.safe_dump(study, sort_keys=False))


def expect(status, words, *arguments):
    done = command(*arguments, stdin=subprocess.DEVNULL)
    say(f"raybench {' '.join(arguments)}: {done.returncode}\n{done.stderr}")
    assert done.returncode == status
    assert words in done.stdout + done.stderr


def main():
    hosts = start_hosts()
    os.chdir(PROJECT)
    with s3_server(LAPTOP) as s3:
        write_project(s3.uri)
        expect(0, "on this machine.", "sweep", "--out", "reference")
        shell("ray up --yes cluster.yaml")
        expect(2, "pass --yes", "sweep")
        expect(2, "workers is 8", "sweep", "--yes", "--set", "sources.stylegan={kind: stylegan2-ada, workers: 8}")
        with choose_target(False, None, None).connected() as address:
            expect(2, "head does not share", "sweep", "--address", address, "--out", "unshared")
            expect(2, f"node {HOSTS['worker2']}: its", "sweep", "--address", address, "--out", "/run/almost-shared/out")
        across = ["--set", "sources.stylegan.workers=2", "--set", "scenarios={gan: {add: {stylegan: 2x}}}"]
        expect(0, "gan", "sweep", "--yes", "--out", "across", "--set", "seeds=1", *across)
        assert raybench.load("across").study["sources"]["stylegan"]["workers"] == 2
        store = Output.store_of("reports/study", "latest")

        def hosts_with_runs():
            time.sleep(3)
            return {facts["host"] for name in store.files.names("run") if (facts := store.find(name))}

        sweep = start("study.yaml", "reports/study", "--yes")
        wait_for(lambda: sweep.poll() is not None or hosts_with_runs(), 900)
        say("Closing the laptop\n" + interrupt(sweep, signal.SIGKILL)[1])
        expect(0, "State: running", "status", "reports/study")
        expect(2, "another sweep is running", "sweep", "--set", "seeds=11")
        sweep = start("study.yaml", "reports/study", "--yes")
        wait_for(lambda: sweep.poll() is not None or len(hosts_with_runs()) == 2, 900)
        finished = {name: store.find(name) for name in store.files.names("run") if store.has(name)}
        say(f"Killing worker2 after {len(finished)} of 40 runs")
        hosts["worker2"].kill()
        output, _ = sweep.communicate(timeout=900)
        say(output)
        assert sweep.returncode == 0, Path("reports/study/ray.log").read_text()
        assert re.match(r"Running 'study' on cluster 'raybench'\..*s3://", output)
        assert "INFO" not in output
        assert "Attached to job" in output
        assert len(finished) < 40
        assert all(store.find(name) == facts for name, facts in finished.items())  # down to their seconds
        assert_undisturbed(Path("reports/study"), Path("reference"))
        runs = raybench.load("reports/study").runs.host.value_counts().to_dict()
        assert set(runs) == {"worker1", "worker2"}

        hosts["head"].kill()
        expect(1, "cannot reach cluster 'raybench'", "sweep", "--set", "seeds=11")
        shell("ray down --yes cluster.yaml")
        expect(0, "as cluster 'raybench' is down", "sweep", "--out", "reference")
        say(f"Passed. Runs by host: {runs}")


if __name__ == "__main__":
    if os.getpid() != 1:
        os.execvp("unshare", [*ISOLATE, sys.executable, __file__])
    main()

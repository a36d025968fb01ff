"""Run a command in an empty network namespace, and record where it listened and whether it tried to get out.

    unshare --map-root-user --net python watch_network.py RECORD.json COMMAND...

With loopback as the only interface, the kernel counts every attempt to reach another address as having no route.
"""

import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil
from namespaces import loopback_up


def attempts():
    """Connections without a route, and datagrams (name look-ups) for a local port that nothing answers."""
    lines = [line.split() for line in Path("/proc/net/snmp").read_text().splitlines()]
    counters = {n[0] + k: v for n, vs in zip(lines[::2], lines[1::2], strict=True) for k, v in zip(n, vs, strict=True)}
    if (six := Path("/proc/net/snmp6")).exists():
        counters |= dict(line.split() for line in six.read_text().splitlines())
    return sum(int(counters.get(name, 0)) for name in ("Ip:OutNoRoutes", "Udp:NoPorts", "Ip6OutNoRoutes"))


record, *command = sys.argv[1:]
assert [name for _, name in socket.if_nameindex() if psutil.net_if_stats()[name].isup] == []
loopback_up()
before = attempts()  # which has just made sure that there is no route
os.environ.pop("HF_HUB_OFFLINE", None)
process, listeners = subprocess.Popen(command), set()
while process.poll() is None:
    listeners |= {c.laddr.ip for c in psutil.net_connections("tcp") if c.status == psutil.CONN_LISTEN}
    time.sleep(0.5)
after = attempts()
with socket.socket() as handle:
    handle.connect_ex(("192.0.2.1", 9))  # a documentation address with no route here, to show that the count works
counts = {"outside": after - before, "control": attempts() - after}
Path(record).write_text(json.dumps({"listeners": [*listeners]} | counts))
sys.exit(process.returncode)

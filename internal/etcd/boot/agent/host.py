"""Where things are on the machine, and how files and programs are handled."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Any

BOOT = Path("/etc/kubetier/boot.json")
PKI = Path("/etc/kubetier/pki")
BIN = Path("/opt/etcd")
DATA = Path("/var/lib/etcd")
STATE = Path("/var/lib/kubetier")
RUN = Path("/run/kubetier")
# ORDER lets etcd start without data, once. It is not on disk: nothing may found or join by itself later.
ORDER = RUN / "order.json"
STARTS = RUN / "starts"
MEMBER = Path("/etc/kubetier/member.json")
# etcd reads the CAs of its peers only when it starts. TRUSTED is what it read.
TRUST = PKI / "peer-trust.pem"
TRUSTED = RUN / "trusted"

Json = dict[str, Any]


def read(path: Path) -> Json:
    try:
        return dict(json.loads(path.read_text()))
    except FileNotFoundError:
        return {}


def write(path: Path, text: str) -> bool:
    """Replaces a file whole, readable by etcd's group. Returns whether it changed."""
    if path.exists() and path.read_text() == text:
        return False
    partial = path.with_name(path.name + ".partial")
    with open(os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o640), "w") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    shutil.chown(partial, group="etcd")
    partial.replace(path)
    return True


def run(*command: str | Path, timeout: float = 600) -> str:
    done = subprocess.run([str(part) for part in command], capture_output=True, text=True, timeout=timeout, check=False)
    if done.returncode != 0:
        raise OSError(f"{Path(command[0]).name} failed: {(done.stderr or done.stdout).strip()[-400:]}")
    return done.stdout


def has_data() -> bool:
    return any((DATA / "member/wal").glob("*.wal"))


def complaint(log: str) -> str:
    """The last thing that etcd died of."""
    for line in reversed(log.splitlines()):
        if line.startswith(("panic:", "fatal error:", "flag provided", "invalid value")):
            return line[:300]
        if line.startswith(('{"level":"fatal"', '{"level":"panic"')):
            with suppress(ValueError):
                entry = json.loads(line)
                return f"{entry['msg']} {entry.get('error', '')}"[:300]
    return ""

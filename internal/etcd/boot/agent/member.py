"""The etcd member on this machine: its files, its state, and the orders that it takes."""

from __future__ import annotations

import hashlib
import json
import os
import shutil
import signal
import socket
import tarfile
import tempfile
import threading
import time
import urllib.request
from collections.abc import Callable
from contextlib import suppress

import aws
import host
from host import Json

PROGRAMS = ("etcd", "etcdctl", "etcdutl")
RESTORED = host.STATE / "restored.json"
STAGED = host.STATE / "staged.json"
WORK = host.STATE / "restore"
GUESTS = host.STATE / "guests.json"


def wait(condition: Callable[[], bool], seconds: float) -> None:
    end = time.monotonic() + seconds
    while not condition() and time.monotonic() < end:
        time.sleep(0.02)


class Member:
    def __init__(self) -> None:
        self.boot = host.read(host.BOOT)
        me = aws.identity()
        self.region, self.ip = me["region"], me["privateIp"]
        self.name = f"{self.boot['key']}-{me['instanceId']}"
        self.peer_url = f"https://{self.ip}:2380"
        self.install_error = ""
        self.fetching = threading.Lock()
        listen = {
            "name": self.name,
            "advertise-client-urls": f"https://{self.ip}:2379",
            "initial-advertise-peer-urls": self.peer_url,
        }
        host.write(host.MEMBER, json.dumps({**self.boot["flags"], **listen}))

    @property
    def settings(self) -> Json:
        return host.read(host.PKI / "settings.json")

    def fetch(self) -> None:
        """Brings settings and certificates up to date. etcd rereads its certificates at each handshake."""
        with self.fetching:
            prefix = self.boot["parameters"]
            settings = aws.parameter(self.region, prefix + "/settings")
            host.write(host.PKI / "client-ca.pem", json.loads(settings)["clientCa"])
            host.write(host.PKI / "peer-ca.pem", json.loads(settings)["peerCa"])
            guests = host.read(GUESTS)
            host.write(host.TRUST, json.loads(settings)["peerCa"] + guests.get("ca", ""))
            host.write(host.PKI / "settings.json", settings)
            node = json.loads(aws.parameter(self.region, f"{prefix}/nodes/{self.boot['key']}"))
            # A machine and its replacement share the parameter; each takes only what was made for it.
            if node["machine"] == self.name:
                # Key and certificate share a file, so that they never change one without the other.
                host.write(host.PKI / "server.pem", node["server"] + node["key"])
                host.write(host.PKI / "peer.pem", node["peer"] + guests.get("chain", "") + node["key"])

    def welcome(self, order: Json) -> Json:
        """Takes members of another CA as peers, or none. The chain makes them accept this one. Orders are never taken from them."""
        host.write(GUESTS, json.dumps({"ca": order["ca"], "chain": order["chain"]}))
        self.fetch()
        return {}

    def install(self) -> None:
        if host.BIN.exists():
            return
        url = self.settings["archiveUrl"].replace("{version}", self.boot["version"]).replace("{arch}", self.boot["architecture"])
        with tempfile.TemporaryFile(dir=host.STATE) as archive:
            digest = hashlib.sha256()
            with urllib.request.urlopen(url, timeout=60) as reply:
                for chunk in iter(lambda: reply.read(1 << 20), b""):
                    digest.update(chunk)
                    archive.write(chunk)
            if digest.hexdigest() != self.boot["sha256"]:
                raise OSError(f"the archive's SHA-256 is {digest.hexdigest()}, not {self.boot['sha256']}; check archive.url and archive.sha256")
            archive.seek(0)
            partial = host.BIN.with_suffix(".partial")
            partial.mkdir(exist_ok=True)
            with tarfile.open(fileobj=archive, mode="r|gz") as tar:
                for entry in tar:
                    name, source = entry.name.rpartition("/")[2], tar.extractfile(entry) if entry.isfile() else None
                    if name in PROGRAMS and source:
                        with (partial / name).open("wb") as target:
                            shutil.copyfileobj(source, target)
                            os.fchmod(target.fileno(), 0o755)
                            target.flush()
                            os.fsync(target.fileno())
        found = host.run(partial / "etcd", "--version").split()[2]
        if found != self.boot["version"]:
            raise OSError(f"the archive holds etcd {found}, not {self.boot['version']}; check archive.url")
        partial.rename(host.BIN)

    def unit(self) -> dict[str, str]:
        shown = host.run("systemctl", "show", "etcd", "-p", "ActiveState,MainPID,ExecMainStartTimestampMonotonic", timeout=10)
        return dict(line.split("=", 1) for line in shown.splitlines())

    def status(self) -> Json:
        unit = self.unit()
        now = time.monotonic()
        starts = host.STARTS.read_text().split() if host.STARTS.exists() else []
        uptime = now - float(starts[-1]) if starts and unit["MainPID"] != "0" else 0
        detail = ""
        if not host.BIN.exists():
            state, detail = "installing", self.install_error
        elif not host.has_data():
            starting = host.ORDER.exists() or 0 < uptime < 10
            state = "running" if starting else "empty"
        elif unit["ActiveState"] in ("inactive", "failed"):
            state = "stopped"
        elif uptime < 10 and sum(now - float(start) < 60 for start in starts) >= 4:
            state = "crashing"
        else:
            state = "running"
        if starts and state in ("empty", "crashing"):
            detail = host.complaint(host.run("journalctl", "-u", "etcd", "-n", "300", "-o", "cat", timeout=10))
        return {
            "name": self.name,
            "key": self.boot["key"],
            "privateIp": self.ip,
            "state": state,
            "detail": detail,
            "uptime": uptime,
            "version": self.boot["version"],
            "restored": host.read(RESTORED).get("id", ""),
            "restartDue": state == "running" and host.TRUSTED.exists() and host.TRUSTED.read_text() != host.TRUST.read_text(),
            "staged": host.read(STAGED).get("fenced", ""),
        }

    def metrics(self) -> dict[str, float]:
        with aws.DIRECT.open("http://127.0.0.1:2381/metrics", timeout=5) as reply:
            lines = reply.read().decode().splitlines()
        return {line.rpartition(" ")[0]: float(line.rpartition(" ")[2]) for line in lines if line.startswith("etcd_")}

    def etcdctl(self, port: int = 2379) -> list[str]:
        cert = host.PKI / "server.pem"
        return [f"{host.BIN}/etcdctl", f"--cacert={host.PKI}/client-ca.pem", f"--cert={cert}", f"--key={cert}", f"--endpoints=https://127.0.0.1:{port}"]

    def start(self, order: Json) -> Json:
        """Founds a cluster, or joins one. It never touches data that is there."""
        if host.has_data():
            raise OSError("this machine already holds a member")
        self.reset({})
        host.write(RESTORED, json.dumps({"id": order.get("restored", "")}))
        flags = {"initial-cluster": order["cluster"]}
        if order.get("token"):
            flags.update({"initial-cluster-state": "new", "initial-cluster-token": order["token"]})
        host.write(host.ORDER, json.dumps(flags))
        return self.restart({})

    def restart(self, _: Json) -> Json:
        host.run("systemctl", "start", "etcd")
        return {}

    def drain(self, _: Json) -> Json:
        """Sends clients away. etcd keeps voting while a stream is open, and systemd restarts it after that."""

        def refuses() -> bool:
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", 2379)) != 0

        pid = int(self.unit()["MainPID"])
        if pid:
            os.kill(pid, signal.SIGTERM)
            with suppress(OSError):
                wait(refuses, 1)
                wait(lambda: self.metrics()["etcd_server_proposals_pending"] == 0, 1)
        return {}

    def reset(self, order: Json) -> Json:
        """Stops etcd for good. The data is moved aside, where the latest such copy stays.

        Only the founder of a restore keeps what it has staged. It is reset last, so from then on no member has newer data.
        """
        with suppress(OSError):
            host.run("systemctl", "kill", "--signal=KILL", "etcd")
        host.run("systemctl", "stop", "etcd")
        staged = host.read(STAGED)
        if staged and staged["id"] == order.get("founds"):
            host.write(STAGED, json.dumps({**staged, "fenced": staged["id"]}))
        else:
            STAGED.unlink(missing_ok=True)
            shutil.rmtree(WORK, ignore_errors=True)
        if host.has_data():
            shutil.rmtree(host.STATE / "previous", ignore_errors=True)
            shutil.move(str(host.DATA / "member"), host.STATE / "previous")
        shutil.rmtree(host.DATA / "member", ignore_errors=True)
        for path in (RESTORED, host.ORDER, host.STARTS):
            path.unlink(missing_ok=True)
        return {}

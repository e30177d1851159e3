"""Restores. All that can fail is done to a copy, while the old members still have their data."""

from __future__ import annotations

import json
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import host
import retention
from backup import Backups, verify
from host import Json
from member import RESTORED, STAGED, WORK, Member
from s3 import Bucket
from wal import Tail


class Restore:
    def __init__(self, member: Member, backups: Backups) -> None:
        self.member, self.backups = member, backups

    def position(self, _: Json) -> Json:
        """How far this member's log goes, as text that sorts. etcd itself answers nothing without a quorum."""
        tail = Tail(host.DATA)
        return {"name": f"{tail.term:020}-{tail.index:020}"}

    @contextmanager
    def trial(self, data_dir: Path, *more: str) -> Iterator[list[str]]:
        """Runs etcd on a copy, on loopback alone. Yields an etcdctl for it once it serves."""
        flags = {**host.read(host.MEMBER), "data-dir": data_dir}
        for port, name in enumerate(("client", "peer", "metrics"), 12379):
            flags[f"listen-{name}-urls"] = f"https://127.0.0.1:{port}"
        etcdctl = self.member.etcdctl(12379)
        with (WORK / "etcd.log").open("w") as log:
            etcd = subprocess.Popen([host.BIN / "etcd", *(f"--{name}={value}" for name, value in flags.items()), *more], stderr=log)
        try:
            while subprocess.run([*etcdctl, "get", "any"], capture_output=True, check=False).returncode != 0:
                if etcd.poll() is not None:
                    raise OSError("etcd does not start on it: " + host.complaint((WORK / "etcd.log").read_text()))
                time.sleep(0.2)
            yield etcdctl
        finally:
            etcd.terminate()
            etcd.wait()

    def salvage(self, snapshot: Path) -> None:
        """Makes a snapshot of all that this member's log holds."""
        copy = WORK / "survivor"
        host.run("systemctl", "stop", "etcd")
        try:
            shutil.copytree(host.DATA / "member", copy / "member")
        finally:
            self.member.restart({})
        Tail(copy).commit()
        with self.trial(copy, "--force-new-cluster") as etcdctl:
            host.run(*etcdctl, "snapshot", "save", snapshot)
        shutil.rmtree(copy)

    def stage(self, order: Json) -> Json:
        """Builds the new cluster's first member. Without a bucket, it comes from this member's own data."""
        STAGED.unlink(missing_ok=True)
        shutil.rmtree(WORK, ignore_errors=True)
        WORK.mkdir()
        snapshot, name = WORK / "snapshot.db", order.get("name", self.member.name)
        if "bucket" not in order:
            self.salvage(snapshot)
        else:
            if name == "latest":
                name = max(retention.regular(self.backups.listing(order["bucket"], order["prefix"])), default="")
                if not name:
                    raise OSError(f"there is no snapshot under s3://{order['bucket']}/{order['prefix']}")
            Bucket(self.member.region, order["bucket"]).download(order["prefix"] + name, snapshot)
        # The new revision follows the clock, so it is above all that an earlier restore led to as well.
        bump = int(time.time()) * 100_000 - verify(snapshot)
        host.run(
            *(host.BIN / "etcdutl", "snapshot", "restore", snapshot, f"--data-dir={WORK}/data"),
            *(f"--name={self.member.name}", f"--initial-cluster={self.member.name}={self.member.peer_url}"),
            *(f"--initial-advertise-peer-urls={self.member.peer_url}", f"--initial-cluster-token={order['token']}"),
            *(f"--bump-revision={bump if bump > 0 else 10**9}", "--mark-compacted"),
        )
        with self.trial(WORK / "data"):
            snapshot.unlink()
        host.run("chown", "-R", "etcd:etcd", WORK / "data")
        host.run("sync", "--file-system", WORK)
        host.write(STAGED, json.dumps({"id": order["id"]}))
        return {"name": name}

    def restore(self, order: Json) -> Json:
        if host.read(STAGED).get("id") != order["id"] or host.has_data():
            raise OSError("this machine has not been prepared for this restore")
        host.DATA.mkdir(mode=0o700, exist_ok=True)
        shutil.chown(host.DATA, "etcd", "etcd")
        host.write(RESTORED, json.dumps({"id": order["id"]}))
        (WORK / "data/member").rename(host.DATA / "member")
        STAGED.unlink()
        return self.member.restart({})

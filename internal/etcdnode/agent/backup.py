"""Snapshots to S3, and restores from them."""

from __future__ import annotations

import hashlib
import json
import shutil
import threading
import time
from pathlib import Path

import host
import retention
from host import Json
from member import RESTORED, Member
from s3 import Bucket

STAGED = host.STATE / "staged.db"
STAGED_FOR = host.STATE / "staged.json"


def revision(path: Path) -> int:
    """Reads the whole database, and fails if it is damaged."""
    return int(json.loads(host.run(host.BIN / "etcdutl", "snapshot", "status", "-w", "json", path))["revision"])


def verify(path: Path) -> int:
    """Checks the SHA-256 that etcd appends to a snapshot, then its content. Returns its revision."""
    digest, left = hashlib.sha256(), path.stat().st_size - 32
    with path.open("rb") as file:
        while left > 0:
            chunk = file.read(min(left, 1 << 20))
            digest.update(chunk)
            left -= len(chunk)
        if file.read() != digest.digest():
            raise OSError("the snapshot is corrupt: its checksum does not match")
    return revision(path)


class Backups:
    def __init__(self, member: Member) -> None:
        self.member = member
        self.busy = threading.Lock()
        self.latest = ""
        self.error = ""
        self.tried = 0.0

    def listing(self, bucket: str, prefix: str) -> list[str]:
        return [key[len(prefix) :] for key in Bucket(self.member.region, bucket).keys(prefix)]

    def snapshot(self, order: Json) -> Json:
        with self.busy:
            config, path = self.member.settings["backups"], host.STATE / "snapshot.db"
            bucket = Bucket(self.member.region, config["bucket"])
            self.tried = time.time()
            try:
                host.run(*self.member.etcdctl(), "snapshot", "save", path)
                name = retention.name(self.tried, verify(path), order["reason"])
                bucket.upload(config["prefix"] + name, path)
                if order["reason"] != retention.BEFORE_RESTORE:
                    self.latest = name
                    # Only now, with a newer good one stored, may any go.
                    names = self.listing(config["bucket"], config["prefix"])
                    for old in retention.expired(names, config["recent"], config["hourly"], config["daily"]):
                        bucket.delete(config["prefix"] + old)
            except Exception as error:
                self.error = str(error)
                raise
            finally:
                path.unlink(missing_ok=True)
                path.with_suffix(".db.part").unlink(missing_ok=True)
            self.error = ""
            return {"name": name}

    def tend(self) -> None:
        """Takes a snapshot if one is due. The bucket has the last word, since leaders change."""
        config = self.member.settings.get("backups")
        if not config or self.age() < config["seconds"] or time.time() - self.tried < min(config["seconds"], 60):
            return
        try:
            self.latest = max(retention.regular(self.listing(config["bucket"], config["prefix"])), default="")
        except Exception as error:
            self.tried, self.error = time.time(), str(error)
            raise
        if self.age() >= config["seconds"]:
            self.snapshot({"reason": "scheduled"})

    def age(self) -> float:
        return time.time() - (retention.taken(self.latest) if self.latest else 0)

    def status(self) -> Json:
        return {"backup": self.latest, "backupError": self.error, "staged": host.read(STAGED_FOR).get("id", "")}

    def stage(self, order: Json) -> Json:
        """Fetches and checks what a restore will start from. Without a bucket, that is this member's own data."""
        STAGED_FOR.unlink(missing_ok=True)
        if order.get("bucket"):
            name = order["name"]
            if name == "latest":
                name = max(retention.regular(self.listing(order["bucket"], order["prefix"])), default="")
                if not name:
                    raise OSError(f"there is no snapshot under s3://{order['bucket']}/{order['prefix']}")
            Bucket(self.member.region, order["bucket"]).download(order["prefix"] + name, STAGED)
            found = verify(STAGED)
        else:
            name = self.member.name
            host.run("systemctl", "stop", "etcd")  # A clean stop writes out all that was applied.
            shutil.copyfile(host.DATA / "member/snap/db", STAGED)
            found = revision(STAGED)
        host.run("sync", STAGED)
        host.write(STAGED_FOR, json.dumps({"id": order["id"], "name": name, "revision": found}))
        return {"name": name}

    def restore(self, order: Json) -> Json:
        staged, partial = host.read(STAGED_FOR), host.STATE / "restoring"
        if staged.get("id") != order["id"] or host.has_data():
            raise OSError("this machine has not been prepared for this restore")
        # The new revision follows the clock, so it is above all that an earlier restore led to as well.
        bump = int(time.time()) * 100_000 - staged["revision"]
        shutil.rmtree(partial, ignore_errors=True)
        host.run(
            *(host.BIN / "etcdutl", "snapshot", "restore", STAGED, "--skip-hash-check", f"--data-dir={partial}"),
            *(f"--name={self.member.name}", f"--initial-cluster={self.member.name}={self.member.peer_url}"),
            *(f"--initial-advertise-peer-urls={self.member.peer_url}", f"--initial-cluster-token={order['token']}"),
            *(f"--bump-revision={bump if bump > 0 else 10**9}", "--mark-compacted"),
        )
        host.DATA.mkdir(mode=0o700, exist_ok=True)
        host.run("chown", "-R", "etcd:etcd", partial, host.DATA)
        host.run("sync")
        host.write(RESTORED, json.dumps({"id": order["id"]}))
        (partial / "member").rename(host.DATA / "member")
        self.member.restart({})
        STAGED_FOR.unlink()
        STAGED.unlink()
        return {}

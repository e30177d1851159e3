"""Snapshots to S3."""

from __future__ import annotations

import hashlib
import json
import math
import threading
import time
from pathlib import Path

import host
import retention
from host import Json
from member import Member
from s3 import Bucket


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
    return int(json.loads(host.run(host.BIN / "etcdutl", "snapshot", "status", "-w", "json", path))["revision"])


class Backups:
    def __init__(self, member: Member) -> None:
        self.member = member
        self.busy = threading.Lock()
        self.latest = ""
        self.error = ""
        # On the monotonic clock, so that correcting the other one cannot hold up snapshots.
        self.tried = -math.inf

    def listing(self, bucket: str, prefix: str) -> list[str]:
        return [key[len(prefix) :] for key in Bucket(self.member.region, bucket).keys(prefix)]

    def snapshot(self, order: Json) -> Json:
        with self.busy:
            config, path = self.member.settings["backups"], host.STATE / "snapshot.db"
            bucket = Bucket(self.member.region, config["bucket"])
            self.tried, now = time.monotonic(), time.time()
            try:
                host.run(*self.member.etcdctl(), "snapshot", "save", path)
                name = retention.name(now, verify(path), order["reason"])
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
        if not config or self.age() < config["seconds"] or time.monotonic() - self.tried < min(config["seconds"], 60):
            return
        try:
            self.latest = max(retention.regular(self.listing(config["bucket"], config["prefix"])), default="")
        except Exception as error:
            self.tried, self.error = time.monotonic(), str(error)
            raise
        if self.age() >= config["seconds"]:
            self.snapshot({"reason": "scheduled"})

    def age(self) -> float:
        return time.time() - (retention.taken(self.latest) if self.latest else 0)

    def status(self) -> Json:
        return {"backup": self.latest, "backupError": self.error}

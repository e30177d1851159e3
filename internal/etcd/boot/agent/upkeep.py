"""What a running member does on a timer: snapshots, defragmentation and metrics."""

from __future__ import annotations

import aws
import host
from backup import Backups
from member import Member


def take_snapshot(member: Member, backups: Backups) -> None:
    """The leader takes each snapshot: there is one, and a dead one is replaced within seconds."""
    if member.metrics()["etcd_server_is_leader"]:
        backups.tend()
    else:
        backups.error = ""


def defragment(member: Member) -> None:
    """A member serves nothing while it defragments, so it takes a lock, and only when all are healthy."""
    metrics = member.metrics()
    size = metrics["etcd_mvcc_db_total_size_in_bytes"]
    free = size - metrics["etcd_mvcc_db_total_size_in_use_in_bytes"]
    threshold = member.settings["defragmentMib"] << 20
    if not threshold or free < max(threshold, size / 4):
        return
    etcdctl = member.etcdctl()
    # The lock outlives a holder that cannot renew it while it works. etcd's own health check has the last word.
    script = '"$@" endpoint health --cluster && "$@" defrag --command-timeout=9m'
    host.run(*etcdctl, "lock", "--ttl=600", "/kubetier/defragment", "--", "sh", "-c", script, "sh", *etcdctl, timeout=3600)
    print(f"defragmented, to free {int(free) >> 20} MiB", flush=True)


def report(member: Member, backups: Backups) -> None:
    """The leader speaks for the tier. Without one nothing is reported, which the alarms take as bad."""
    tier, metrics = member.settings.get("metricsTier"), member.metrics()
    if not tier or not metrics["etcd_server_is_leader"]:
        return
    values = {
        "Members": 1 + sum(value for name, value in metrics.items() if name.startswith("etcd_network_active_peers")),
        "QuotaUsed": 100 * metrics["etcd_mvcc_db_total_size_in_bytes"] / metrics["etcd_server_quota_backend_bytes"],
    }
    if backups.latest:
        values["BackupAge"] = backups.age()
    aws.put_metrics(member.region, tier, values)

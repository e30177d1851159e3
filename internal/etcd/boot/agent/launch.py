"""Starts etcd, as its unit's ExecStart: from its data, or on a one-time order, and never otherwise."""

from __future__ import annotations

import os
import sys
import time

import host

NOTHING_TO_RUN = 78


def main() -> None:
    order = host.read(host.ORDER)
    host.ORDER.unlink(missing_ok=True)
    if not host.has_data() and not order:
        print("no data and no order to found or join; run `pulumi up --refresh`", file=sys.stderr)
        sys.exit(NOTHING_TO_RUN)
    starts = host.STARTS.read_text().split() if host.STARTS.exists() else []
    host.STARTS.write_text(" ".join([*starts[-9:], str(time.monotonic())]))
    host.TRUSTED.write_text(host.TRUST.read_text())
    flags = {**host.read(host.MEMBER), "initial-cluster-state": "existing", **order}
    etcd = str(host.BIN / "etcd")
    os.execv(etcd, [etcd, *(f"--{name}={value}" for name, value in flags.items())])


if __name__ == "__main__":
    main()

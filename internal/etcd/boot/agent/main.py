"""The agent of an etcd machine. It installs etcd, keeps certificates current, and obeys the deployer."""

from __future__ import annotations

import json
import shutil
import socket
import ssl
import sys
import threading
import time
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import host
import upkeep
from backup import Backups
from host import Json
from member import Member
from restore import Restore

PORT = 2382
# Members hold certificates from the same CA. Only this name may give orders.
DEPLOYER = ((("commonName", "kubetier-deployer"),),)


def complain(error: Exception) -> None:
    print(f"{type(error).__name__}: {error}", file=sys.stderr, flush=True)


def until_done(work: Callable[[], bool]) -> None:
    pause = 0.25
    while True:
        try:
            if work():
                return
        except Exception as error:  # noqa: BLE001 - whatever failed is tried again
            complain(error)
        time.sleep(pause)
        pause = min(pause * 1.2, 5)


def every(seconds: float, work: Callable[[], None], needs_etcd: bool = True) -> None:
    def loop() -> None:
        while True:
            time.sleep(seconds)
            try:
                if not needs_etcd or host.has_data():
                    work()
            except Exception as error:  # noqa: BLE001 - one failure must not end the timer
                complain(error)

    threading.Thread(target=loop, daemon=True).start()


def serve(member: Member, backups: Backups) -> None:
    changing, restore = threading.Lock(), Restore(member, backups)

    def alone(order: Callable[[Json], Json]) -> Callable[[Json], Json]:
        def locked(body: Json) -> Json:
            with changing:
                return order(body)

        return locked

    def fetch(_: Json) -> Json:
        member.fetch()
        return {}

    orders: dict[str, Callable[[Json], Json]] = {
        "/v1/status": lambda _: {**member.status(), **backups.status()},
        "/v1/fetch": fetch,
        "/v1/welcome": alone(member.welcome),
        "/v1/start": alone(member.start),
        "/v1/restart": alone(member.restart),
        "/v1/drain": alone(member.drain),
        "/v1/reset": alone(member.reset),
        "/v1/snapshot": backups.snapshot,
        "/v1/stage": alone(restore.stage),
        "/v1/position": restore.position,
        "/v1/restore": alone(restore.restore),
    }

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            status, answer = 200, {}
            try:
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                # An address can pass to another machine; an order is for one machine only.
                if self.path != "/v1/status" and body.get("machine") != member.name:
                    raise OSError(f"this is {member.name}")
                answer = orders[self.path](body)
            except Exception as error:  # noqa: BLE001 - the deployer is told
                complain(error)
                status, answer = 500, {"error": str(error)}
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(answer).encode())

        def log_message(self, format: str, *args: Any) -> None:
            if self.path != "/v1/status":
                print(self.client_address[0], format % args, flush=True)

    class Server(ThreadingHTTPServer):
        request_queue_size = 64

        def server_bind(self) -> None:  # The base class would wait for a reverse DNS lookup.
            self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            self.socket.bind(self.server_address)

        def finish_request(self, request: Any, client_address: Any) -> None:
            request.settimeout(10)
            if not (host.PKI / "peer.pem").exists():
                # With no certificate there is no TLS, but the deployer needs to know that nothing is stored here.
                request.recv(4096)
                request.sendall(b"" if host.has_data() else b"BLANK")
                return
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.minimum_version, context.verify_mode = ssl.TLSVersion.TLSv1_2, ssl.CERT_REQUIRED
            context.load_verify_locations(host.PKI / "peer-ca.pem")
            context.load_cert_chain(host.PKI / "peer.pem")
            try:
                with context.wrap_socket(request, server_side=True) as secured:
                    if (secured.getpeercert() or {}).get("subject") == DEPLOYER:
                        Handler(secured, client_address, self)
            except OSError as error:
                complain(error)

    Server(("", PORT), Handler).serve_forever()


def main() -> None:
    for path in (host.PKI, host.STATE, host.RUN):
        path.mkdir(mode=0o750, parents=True, exist_ok=True)
    shutil.chown(host.PKI, group="etcd")
    shutil.chown(host.RUN, "etcd", "etcd")
    member = Member()
    backups = Backups(member)

    def install() -> bool:
        try:
            if member.install_error:
                member.fetch()  # The URL may have been corrected.
            if member.settings:
                member.install()
        except Exception as error:
            member.install_error = f"installing etcd: {error}"
            raise
        return host.BIN.exists()

    def certified() -> bool:
        if not (host.PKI / "peer.pem").exists():
            member.fetch()
        return (host.PKI / "peer.pem").exists()

    for work in (install, certified):
        threading.Thread(target=until_done, args=(work,), daemon=True).start()
    every(60, member.fetch, needs_etcd=False)
    every(5, lambda: upkeep.take_snapshot(member, backups))
    every(60, lambda: upkeep.defragment(member))
    every(60, lambda: upkeep.report(member, backups))
    serve(member, backups)


if __name__ == "__main__":
    main()

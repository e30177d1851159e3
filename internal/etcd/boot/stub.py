"""Starts the kubetier agent. If there is none, waits for the deployer to send one."""

import gzip
import hashlib
import json
import os
import signal
import socketserver
import ssl
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

folder, ca, data = map(Path, sys.argv[1:4])
host, port, trial_seconds = sys.argv[4], int(sys.argv[5]), int(sys.argv[6])
current, new, trial = folder / "agent", folder / "agent.new", folder / "agent.trial"
failure = folder / "failure"
storing = threading.Lock()


def rename(source: Path, target: Path) -> None:
    source.replace(target)
    directory = os.open(folder, os.O_RDONLY)
    os.fsync(directory)
    os.close(directory)


def store(path: Path, content: bytes, mode: int = 0o644) -> None:
    partial = path.with_suffix(".partial")
    with partial.open("wb") as file:
        partial.chmod(mode)
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    rename(partial, path)


def try_new() -> None:
    """Runs the new build once. It renames itself when a deployer reaches it."""
    build, agent = hashlib.sha256(new.read_bytes()).hexdigest(), os.getpid()

    def blame(reason: str) -> None:
        store(failure, f"build {build} {reason}".encode())

    blame("exited or lost power before a deployer reached it")
    rename(new, trial)
    # The watchdog is a grandchild, so that the agent does not have to reap it.
    if os.fork() == 0:
        with suppress(OSError):
            if os.fork() == 0:
                for _ in range(trial_seconds * 5):
                    time.sleep(0.2)
                    trial.stat()
                    os.kill(agent, 0)
                trial.unlink()
                with suppress(OSError):
                    blame(f"was not reached by a deployer within {trial_seconds} s")
                os.kill(agent, signal.SIGKILL)
        os._exit(0)
    os.wait()
    try:
        os.execv(trial, (trial, "serve"))
    except OSError as error:
        blame(f"cannot be run: {error.strerror}")


class Handler(socketserver.BaseRequestHandler):
    def handle(self) -> None:
        self.request.settimeout(30)
        with self.request.makefile("rb") as plain:
            word = plain.read(5)
            if word == b"AGENT":
                self.receive()
            elif word.startswith(b"\x16") and not storing.locked() and not (data / "member").exists():
                # Closing with the TLS hello unread would reset the connection.
                plain.read(int.from_bytes(word[3:], "big"))
                self.request.sendall(b"STUB2")

    def receive(self) -> None:
        # Only the deployer has a certificate, so it is the TLS server.
        context = ssl.create_default_context(cafile=ca)
        secured = context.wrap_socket(self.request, server_hostname="kubetier-deployer")
        secured.settimeout(900)  # The deployer may have to build the agent first.
        with secured, secured.makefile("rb") as stream:

            def say(**fields: str) -> None:
                secured.sendall(json.dumps(fields).encode())

            say(machine=os.uname().machine, failure=failure.read_text() if failure.exists() else "")
            build, size = stream.readline().decode().split()
            packed = stream.read(int(size))
            with storing:
                try:
                    program = gzip.decompress(packed)
                    if hashlib.sha256(program).hexdigest() != build:
                        raise OSError("it arrived with another SHA-256")
                    store(new, program, 0o755)
                except OSError as error:
                    say(failure=str(error))
                    return
                with suppress(OSError):
                    say()
                os._exit(0)  # systemd starts the stub again.


class Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    request_queue_size = 64


with suppress(OSError):
    try_new()
with suppress(OSError):
    trial.unlink()
with suppress(OSError):
    os.execv(current, (current, "serve"))
Server((host, port), Handler).serve_forever()

"""Reads the end of etcd's write-ahead log, whose format is in etcd's server/storage/wal/encoder.go."""

from __future__ import annotations

import struct
from pathlib import Path
from typing import Any

ENTRY, STATE = 2, 3


def fields(data: bytes) -> dict[int, Any]:
    """Parses a protobuf message of numbers and bytes."""
    found: dict[int, Any] = {}
    at = 0

    def number() -> int:
        nonlocal at
        value = shift = 0
        while True:
            value, shift, at = value | (data[at] & 127) << shift, shift + 7, at + 1
            if data[at - 1] < 128:
                return value

    while at < len(data):
        tag, value = number(), number()
        found[tag >> 3] = value
        if tag & 7 == 2:
            found[tag >> 3], at = data[at : at + value], at + value
    return found


def numbers(*values: int) -> bytes:
    """Encodes numbers as the first fields of a protobuf message."""
    out = bytearray()
    for field, value in enumerate(values, 1):
        out.append(field << 3)
        while value > 127:
            out.append(value & 127 | 128)
            value >>= 7
        out.append(value)
    return bytes(out)


class Tail:
    """The last entry's term and index, the last Raft state, and where the log ends."""

    def __init__(self, data_dir: Path) -> None:
        self.term = self.index = 0
        for self.path in sorted(data_dir.glob("member/wal/*.wal"))[-2:]:
            log, self.end = self.path.read_bytes(), 0
            while size := int.from_bytes(log[self.end : self.end + 7], "little"):
                try:
                    record = fields(log[self.end + 8 : self.end + 8 + size])
                    body = fields(record[3]) if record[1] in (ENTRY, STATE) else {}
                    self.crc = record[2]
                except (KeyError, IndexError):
                    break  # A write that the machine's failure cut short.
                if record[1] == ENTRY:
                    self.term, self.index = body[2], body[3]
                elif record[1] == STATE:
                    self.state = body
                self.end += 8 + size + -size % 8

    def commit(self) -> None:
        """Marks every entry as committed. The lost leader may have acknowledged them, and not lived to say so."""
        state = numbers(self.state[1], self.state.get(2, 0), max(self.index, self.state.get(3, 0)))
        crc = self.crc ^ 0xFFFFFFFF
        for byte in state:  # CRC-32C, continued from the record before.
            crc ^= byte
            for _ in range(8):
                crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
        record = numbers(STATE, crc ^ 0xFFFFFFFF) + bytes([3 << 3 | 2, len(state)]) + state
        padding = -len(record) % 8
        with self.path.open("r+b") as file:
            file.seek(self.end)
            file.write(struct.pack("<Q", len(record) | (128 | padding if padding else 0) << 56) + record + bytes(padding))
            file.truncate()

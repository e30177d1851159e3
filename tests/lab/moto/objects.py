"""Serves large objects from their files. moto would keep every part in memory, and read a whole object for any use of it."""

import mmap
from typing import Any

from moto.s3.models import FakeKey, S3Backend
from moto.s3.responses import S3Response
from patching import Function, around

CHUNK = 1 << 20


def install() -> None:
    whole = FakeKey.value

    def content(key: Any) -> Any:
        if key.size <= key._max_buffer_size:
            return whole.fget(key)
        key._value_buffer.flush()
        return mmap.mmap(key._value_buffer.fileno(), 0, access=mmap.ACCESS_READ)

    FakeKey.value = property(content, whole.fset)
    # Listing versions copies each one, only to mark the latest.
    FakeKey.__deepcopy__ = lambda key, _: key

    @around(S3Response, "key_response")
    def respond(original: Function, *args: Any) -> Any:
        status, headers, body = original(*args)
        if isinstance(body, mmap.mmap):
            return status, headers, iter(lambda: body.read(CHUNK), b"")
        return status, headers, body

    @around(S3Backend, "upload_part")
    def upload_part(original: Function, *args: Any) -> Any:
        part = original(*args)
        part._value_buffer.rollover()
        return part

    @around(S3Backend, "complete_multipart_upload")
    def complete(original: Function, *args: Any) -> Any:
        key = original(*args)
        key.multipart.dispose()
        return key

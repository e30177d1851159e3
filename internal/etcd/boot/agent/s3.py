"""The few S3 operations that backups need."""

from __future__ import annotations

import shutil
import urllib.response
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

import aws

PART = 64 << 20


class Bucket:
    def __init__(self, region: str, name: str) -> None:
        self.region, self.name = region, name

    def call(
        self, method: str, key: str, query: dict[str, str] | None = None, body: bytes = b"", headers: dict[str, str] | None = None
    ) -> urllib.response.addinfourl:
        path = f"/{self.name}/{key}" if key else f"/{self.name}"
        try:
            return aws.call("s3", self.region, method, path, query, body, headers)
        except aws.AwsError as error:
            actual = error.headers.get("x-amz-bucket-region", self.region)
            if actual == self.region:
                raise
            self.region = actual
            return aws.call("s3", self.region, method, path, query, body, headers)

    def xml(self, method: str, key: str, query: dict[str, str], body: bytes = b"", headers: dict[str, str] | None = None) -> ElementTree.Element:
        with self.call(method, key, query, body, headers) as reply:
            root = ElementTree.fromstring(reply.read())
        if root.tag == "Error":  # A multipart upload can fail after its status line said 200.
            raise OSError(f"s3 {method} {key}: {root.findtext('Message')}")
        return root

    def keys(self, prefix: str) -> list[str]:
        found: list[str] = []
        query = {"list-type": "2", "prefix": prefix}
        while True:
            page = self.xml("GET", "", query)
            found += [key.text or "" for key in page.findall("{*}Contents/{*}Key")]
            query["continuation-token"] = page.findtext("{*}NextContinuationToken") or ""
            if not query["continuation-token"]:
                return found

    def download(self, key: str, path: Path) -> None:
        with self.call("GET", key) as reply, path.open("wb") as file:
            shutil.copyfileobj(reply, file)

    def upload(self, key: str, path: Path) -> None:
        """S3 checks each part against the SHA-256 in its signature, and shows only whole objects."""
        with path.open("rb") as file:
            if path.stat().st_size <= PART:
                self.call("PUT", key, body=file.read()).close()
                return
            upload = {"uploadId": self.xml("POST", key, {"uploads": ""}).findtext("{*}UploadId") or ""}
            try:
                parts = ""
                for number, part in enumerate(iter(lambda: file.read(PART), b""), 1):
                    with self.call("PUT", key, {**upload, "partNumber": str(number)}, part) as reply:
                        parts += f"<Part><PartNumber>{number}</PartNumber><ETag>{reply.headers['ETag']}</ETag></Part>"
                self.xml("POST", key, upload, f"<CompleteMultipartUpload>{parts}</CompleteMultipartUpload>".encode())
            except Exception:
                with suppress(Exception):
                    self.call("DELETE", key, upload).close()
                raise

    def delete(self, key: str) -> None:
        self.call("DELETE", key).close()

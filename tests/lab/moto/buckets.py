"""Makes S3 refuse what AWS refuses, and deletes from a bucket whose versioning is suspended as AWS does."""

import re
from typing import Any

from moto.s3.exceptions import AccessDeniedByLock, MissingBucket, S3ClientError
from moto.s3.models import FakeDeleteMarker, S3Backend
from moto.s3.responses import S3Response
from moto.s3.utils import compute_checksum
from patching import Function, around

CHECKSUM_TRAILER = re.compile(rb"\r\nx-amz-checksum-(\w+):(\S+)\s")


def _refusal(status: int, code: str, message: str) -> S3ClientError:
    error = S3ClientError(code, message)
    error.code = status
    return error


def _bucket(call: Any) -> Any:
    try:
        return call.backend.get_bucket(call.bucket_name)
    except MissingBucket:
        return None


def _redirect(call: Any) -> Any:
    """The lab has one endpoint, so the region of a call's signature stands for the endpoint that it was sent to."""
    bucket = _bucket(call)
    creates = call.method == "PUT" and not call.querystring and "/" not in call.path.strip("/")
    if bucket is None or bucket.region_name == call.region or creates or "location" in call.querystring:
        return None
    error = _refusal(301, "PermanentRedirect", "The bucket must be addressed at the endpoint of its own region.")
    return error.code, {"x-amz-bucket-region": bucket.region_name}, error.description


def _check_key(bucket: Any) -> None:
    """S3 accepts any key as a bucket's default, and fails only when it comes to use it."""
    rule = (bucket.encryption or {}).get("Rule", {}).get("ApplyServerSideEncryptionByDefault", {})
    arn = (rule.get("KMSMasterKeyID") or "").split(":")
    if arn[0] == "arn" and arn[3] != bucket.region_name:
        raise _refusal(400, "KMS.NotFoundException", f"Invalid arn {arn[3]}")


def _check_content(call: Any, bucket: Any) -> None:
    names = ("crc32", "crc32c", "crc64nvme", "sha1", "sha256")
    sums = {name: value for name in names if (value := call.headers.get(f"x-amz-checksum-{name}"))}
    if call.headers.get("x-amz-trailer"):
        sums |= {name.decode(): value.decode() for name, value in CHECKSUM_TRAILER.findall(call.raw_body[-512:])}
    if bucket.has_default_lock and not sums and not call.headers.get("Content-MD5"):
        raise _refusal(400, "InvalidRequest", "An upload with Object Lock needs Content-MD5 or an x-amz-checksum- header.")
    # moto cannot compute the other two.
    for name in sums.keys() & {"crc32", "sha1", "sha256"}:
        if compute_checksum(call.body or b"", name.upper()).decode() != sums[name]:
            raise _refusal(400, "BadDigest", f"The {name.upper()} of the request does not match its body.")


def install() -> None:
    AccessDeniedByLock.code = 403
    for name in ("_bucket_response", "_key_response"):
        around(S3Response, name)(lambda original, call, *args: _redirect(call) or original(call, *args))

    @around(S3Response, "_key_response_put")
    def put(original: Function, call: Any, query: dict[str, Any], key: str) -> Any:
        bucket = call.backend.get_bucket(call.bucket_name)
        if query.keys() <= {"x-id", "uploadId", "partNumber"} and "x-amz-copy-source" not in call.headers:
            _check_content(call, bucket)
        return original(call, query, key)

    def store(original: Function, s3: Any, bucket_name: str, *args: Any, **kwargs: Any) -> Any:
        _check_key(s3.get_bucket(bucket_name))
        return original(s3, bucket_name, *args, **kwargs)

    around(S3Backend, "put_object")(store)
    around(S3Backend, "create_multipart_upload")(store)

    @around(S3Backend, "complete_multipart_upload")
    def complete(original: Function, s3: Any, bucket_name: str, *args: Any) -> Any:
        key, bucket = original(s3, bucket_name, *args), s3.get_bucket(bucket_name)
        if bucket.has_default_lock:
            key.lock_mode, key.lock_until = bucket.default_lock_mode, bucket.default_retention()
        return key

    @around(S3Backend, "delete_object")
    def delete(original: Function, s3: Any, bucket_name: str, key_name: str, version_id: str | None = None, bypass: bool = False) -> Any:
        """moto takes a suspended bucket for one that never had versions, and fails on its delete markers with a 500."""
        bucket = s3.get_bucket(bucket_name)
        if bucket.versioning_status != "Suspended":
            return original(s3, bucket_name, key_name, version_id, bypass)
        bucket.versioning_status = "Enabled"
        try:
            found, headers = original(s3, bucket_name, key_name, version_id, bypass)
        finally:
            bucket.versioning_status = "Suspended"
        if found and version_id is None:
            # The new marker takes the place of the null version, and has its ID.
            marker: FakeDeleteMarker = bucket.keys[key_name]
            bucket.keys.setlist(key_name, [v for v in bucket.keys.getlist(key_name) if v.version_id != "null"])
            marker._version_id = headers["version-id"] = "null"
        return found, headers

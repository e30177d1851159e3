"""Instance metadata and signed AWS calls, with nothing but the standard library."""

from __future__ import annotations

import hashlib
import hmac
import json
import os
import time
import urllib.error
import urllib.parse
import urllib.request
import urllib.response
from email.message import Message

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class AwsError(Exception):
    def __init__(self, what: str, status: int, headers: Message, body: bytes) -> None:
        super().__init__(f"{what}: HTTP {status} {body[:300].decode(errors='replace')}")
        self.status, self.headers = status, headers


def metadata(path: str) -> str:
    base = os.environ.get("AWS_EC2_METADATA_SERVICE_ENDPOINT", "http://169.254.169.254").rstrip("/") + "/latest/"
    ask = urllib.request.Request(base + "api/token", method="PUT", headers={"X-aws-ec2-metadata-token-ttl-seconds": "60"})
    with DIRECT.open(ask, timeout=5) as reply:
        token = reply.read().decode()
    with DIRECT.open(urllib.request.Request(base + path, headers={"X-aws-ec2-metadata-token": token}), timeout=5) as reply:
        return str(reply.read().decode())


def identity() -> dict[str, str]:
    """The instance's instanceId, privateIp and region."""
    return dict(json.loads(metadata("dynamic/instance-identity/document")))


def quote(text: str, safe: str = "") -> str:
    return urllib.parse.quote(text, safe=safe)


def call(
    service: str,
    region: str,
    method: str,
    path: str = "/",
    query: dict[str, str] | None = None,
    body: bytes = b"",
    headers: dict[str, str] | None = None,
) -> urllib.response.addinfourl:
    """Sends a request signed with the instance's role (Signature Version 4)."""
    roles = "meta-data/iam/security-credentials/"
    keys = json.loads(metadata(roles + metadata(roles).strip()))
    domain = "amazonaws.com.cn" if region.startswith("cn-") else "amazonaws.com"
    base = os.environ.get("AWS_ENDPOINT_URL", f"https://{service}.{region}.{domain}").rstrip("/")
    now = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
    digest = hashlib.sha256(body).hexdigest()
    signed = {
        "content-type": "application/octet-stream",
        **(headers or {}),
        "host": urllib.parse.urlsplit(base).netloc,
        "x-amz-content-sha256": digest,
        "x-amz-date": now,
        "x-amz-security-token": keys["Token"],
    }
    names = ";".join(sorted(signed))
    path = quote(path, "/")
    search = "&".join(f"{quote(k)}={quote(v)}" for k, v in sorted((query or {}).items()))
    canonical = "\n".join([method, path, search, *(f"{k}:{signed[k]}" for k in sorted(signed)), "", names, digest])
    scope = [now[:8], region, service, "aws4_request"]
    text = "\n".join(["AWS4-HMAC-SHA256", now, "/".join(scope), hashlib.sha256(canonical.encode()).hexdigest()])
    key = ("AWS4" + keys["SecretAccessKey"]).encode()
    for part in [*scope, text]:
        key = hmac.new(key, part.encode(), hashlib.sha256).digest()
    signed["authorization"] = (
        f"AWS4-HMAC-SHA256 Credential={keys['AccessKeyId']}/{'/'.join(scope)}, SignedHeaders={names}, Signature={key.hex()}"
    )
    url = base + path + ("?" + search if search else "")
    request = urllib.request.Request(url, body if method in ("PUT", "POST") else None, signed, method=method)
    try:
        reply: urllib.response.addinfourl = urllib.request.urlopen(request, timeout=60)
    except urllib.error.HTTPError as error:
        raise AwsError(f"{service} {method} {path}", error.code, error.headers, error.read()) from None
    return reply


def parameter(region: str, name: str) -> str:
    headers = {"content-type": "application/x-amz-json-1.1", "x-amz-target": "AmazonSSM.GetParameter"}
    with call("ssm", region, "POST", body=json.dumps({"Name": name, "WithDecryption": True}).encode(), headers=headers) as reply:
        return str(json.load(reply)["Parameter"]["Value"])


def put_metrics(region: str, tier: str, values: dict[str, float]) -> None:
    form = {"Action": "PutMetricData", "Version": "2010-08-01", "Namespace": "kubetier"}
    for i, (name, value) in enumerate(values.items(), 1):
        at = f"MetricData.member.{i}."
        form.update({at + "MetricName": name, at + "Value": str(value)})
        form.update({at + "Dimensions.member.1.Name": "Tier", at + "Dimensions.member.1.Value": tier})
    body = urllib.parse.urlencode(form).encode()
    call("monitoring", region, "POST", body=body, headers={"content-type": "application/x-www-form-urlencoded"}).close()

"""Advice for a missing plugin."""

import os
import shutil
from pathlib import Path

import pulumi


def advise_if_missing(version: str, advice: str) -> None:
    """Warn, since Pulumi's own error for a missing plugin suggests a download that cannot work."""
    home = Path(os.environ.get("PULUMI_HOME") or Path.home() / ".pulumi")
    cached = home / "plugins" / f"resource-kubetier-v{version}"
    if not cached.exists() and not shutil.which("pulumi-resource-kubetier"):
        pulumi.log.warn(advice)

#!/usr/bin/env bash
# The lab's Go language host (3.62) predates the request field that says where a source plugin is,
# and so builds whatever is in its working directory. This starts it in the one installed source plugin.
set -euo pipefail
cd "$(dirname "$PULUMI_HOME"/plugins/*/PulumiPlugin.yaml)"
exec "$REAL_GO_HOST" "$@"

#!/usr/bin/env bash
# `pulumi package add` downloads a plugin for each github.com/pulumi*/pulumi-NAME module that a source plugin
# requires, unless the cache has it; PATH does not count. This puts the lab's plugins there. Run it in the checkout.
set -euo pipefail
sed -nE 's#^\sgithub.com/pulumi(verse)?/pulumi-([^/ ]+)[^ ]* (\S+).*#\2 \3#p' go.mod |
	while read -r name version; do
		mkdir -p "$PULUMI_HOME/plugins/resource-$name-$version"
		# The lab's Go host also takes some libraries for plugins. Nothing starts those.
		ln -sf "$PWD/.tools/bin/pulumi-resource-$name" "$PULUMI_HOME/plugins/resource-$name-$version"
	done

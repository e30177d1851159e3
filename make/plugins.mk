# The aws, tls and talos plugins that the lab runs in place of the published ones.

PLUGIN_SOURCES := $(shell find tests/plugins -name '*.go' ! -name '*_test.go') tests/plugins/go.mod

# The Go SDKs that the components use tell the bridge each property's name and shape.
PLUGIN_SDK_aws := github.com/pulumi/pulumi-aws/sdk/v6
PLUGIN_SDK_tls := github.com/pulumi/pulumi-tls/sdk/v5

.PHONY: plugins test-plugins
plugins: .tools/share/aws.json .tools/share/tls.json .tools/bin/pulumi-resource-talos

test-plugins: plugins
	go -C tests/plugins test -ldflags '-s -w' ./...

.tools/bin/pulumi-resource-talos: $(PLUGIN_SOURCES)
	go -C tests/plugins build -ldflags '-s -w' -o "$(CURDIR)/$@" ./cmd/talos
	@touch $@

.tools/bin/pulumi-resource-aws: $(PLUGIN_SOURCES)
	@echo "Building the lab's aws and tls plugins (a few minutes the first time)"
	go -C tests/plugins build -ldflags '-s -w' -o "$(CURDIR)/$@" ./cmd/bridge
	@touch $@

# One program serves both, and picks by the name that it runs under.
.tools/bin/pulumi-resource-tls: .tools/bin/pulumi-resource-aws
	rm -f $@ && ln $< $@

.tools/share/%.json: .tools/bin/pulumi-resource-% $(CONDA)
	@mkdir -p $(@D)
	go mod download $(PLUGIN_SDK_$*)
	$< describe "$$(go list -m -f '{{.Dir}}' $(PLUGIN_SDK_$*))/go/$*"

# The schema, the SDKs, the release, and the tools for the languages other than Go.

# Where a release's files will be served from. The SDKs and the plugin tell Pulumi to download from there.
DOWNLOAD_URL ?=
# OS/ARCH pairs, or "host" for a quick build that is meant for this machine only.
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64
DIST_DIR ?= dist
# The plugin for every platform carries these, and sends them to etcd machines.
AGENTS := bin/kubetier-agent-linux-amd64 bin/kubetier-agent-linux-arm64

LANGUAGES := $(CURDIR)/.tools/languages
WITH_LANGUAGES := PATH="$(LANGUAGES)/bin:$(LANGUAGES)/node_modules/.bin:$$PATH"
LANGUAGE_TOOLS := .tools/languages/.node .tools/languages/.python

.PHONY: generate test-generate dist install-plugin sdk-tools lint-languages

generate: .tools/bin/generate
	$<

# Fails when a generated file is out of date, or when the schema or the Go API would break a program written for a release.
test-generate: $(RELEASE_SOURCES)
	go -C tools/generate test -count=1 -ldflags '-s -w' ./...

dist: .tools/bin/generate $(LANGUAGE_TOOLS) $(AGENTS)
	tools/dist.sh "$(DIST_DIR)" "$(DOWNLOAD_URL)" $(PLATFORMS)

# Builds the plugin into the plugin cache of the pulumi on PATH. Needs only Go and Pulumi.
install-plugin: $(AGENTS)
	go build -ldflags '-s -w' -o bin/install/ ./cmd/pulumi-resource-kubetier
	cp $(AGENTS) bin/install/
	pulumi plugin install resource kubetier "$$(sed -n 's/^version: //p' schema.yaml)" --file bin/install --reinstall

sdk-tools: .tools/share/go-modules .tools/bin/generate .tools/bin/pulumi-language-yaml .tools/bin/pulumi-language-python $(LANGUAGE_TOOLS)

lint-languages: $(LANGUAGE_TOOLS)
	tools/languages/lint.sh

# Tests install the Go module with no network. That reads more of the module cache than a build fills.
# An untidy go.mod is for the linters to report.
.tools/share/go-modules: go.mod go.sum
	go mod tidy -diff >/dev/null || true
	go list -m -json all >/dev/null
	@mkdir -p $(@D) && touch $@

.tools/bin/generate: $(wildcard tools/generate/*.go tools/generate/overlay/*) tools/generate/go.mod
	go -C tools/generate build -ldflags '-s -w' -o "$(CURDIR)/$@" .
	@touch $@

# It needs the same older Pulumi as the bridge, so it is a tool of that module.
.tools/bin/pulumi-language-yaml: tests/plugins/go.mod
	go -C tests/plugins build -ldflags '-s -w' -o "$(CURDIR)/$@" github.com/pulumi/pulumi-yaml/cmd/pulumi-language-yaml
	@touch $@

# Without its dependencies, which include an older Pulumi CLI.
.tools/bin/pulumi-language-python: tools/languages/python-host.txt
	rm -rf .tools/python-host
	$(CONDA_CLIENT) create -q -y --no-deps -p "$(CURDIR)/.tools/python-host" -c conda-forge --override-channels --file $<
	@mkdir -p $(@D)
	cp .tools/python-host/bin/pulumi-language-python-exec .tools/python-host/bin/pulumi-language-python $(@D)

.tools/languages/.conda: tools/languages/conda.txt
	@echo "Installing Node.js and Python"
	rm -rf $(@D)
	$(CONDA_CLIENT) create -q -y -p "$(LANGUAGES)" -c conda-forge --override-channels --file $<
	@touch $@

.tools/languages/.node: tools/languages/package.json tools/languages/package-lock.json .tools/languages/.conda
	cp tools/languages/package.json tools/languages/package-lock.json $(@D)
	cd $(@D) && $(WITH_LANGUAGES) npm ci --no-audit --no-fund --ignore-scripts
	@touch $@

# The wheels are kept for tests, which install into new environments with no network.
.tools/languages/.python: tools/languages/requirements.txt .tools/languages/.conda
	$(WITH_LANGUAGES) python -m pip download -q -d $(@D)/wheels -r $<
	$(WITH_LANGUAGES) python -m pip install -q --root-user-action ignore --no-index --find-links $(@D)/wheels -r $<
	@touch $@

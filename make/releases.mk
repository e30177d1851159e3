# Earlier releases, which this build must stay compatible with. tools/releases.txt lists their commits, oldest first.

RELEASES := $(shell cat tools/releases.txt)
RELEASE_SOURCES := $(RELEASES:%=.tools/releases/%/go.mod)
RELEASE_BUILDS := $(RELEASES:%=.tools/releases/%/bin/example)

.PHONY: releases
releases: $(RELEASE_BUILDS)

$(RELEASE_SOURCES): .tools/releases/%/go.mod:
	@git cat-file -e '$*^{commit}' || { echo "The tests need the release at commit $*. In a shallow clone, run: git fetch --unshallow"; exit 1; }
	rm -rf $(@D) $(@D).partial && mkdir -p $(@D).partial
	git archive $* | tar -x -C $(@D).partial
	mv $(@D).partial $(@D)

# The example comes last, so that make builds both again if it was interrupted.
$(RELEASE_BUILDS): %/bin/example: %/go.mod
	go -C $* build -buildvcs=false -ldflags '-s -w' -o bin/ ./cmd/pulumi-resource-kubetier
	go -C $* build -buildvcs=false -ldflags '-s -w' -o bin/ ./cmd/example

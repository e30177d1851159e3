.DEFAULT_GOAL := demo
# Builds are heavy on memory, and Go already uses every core.
.NOTPARALLEL:
.PHONY: demo test test-fast test-agent test-scenarios test-chaos bench lint bin/example bin/pulumi-resource-kubetier

include make/tools.mk make/plugins.mk make/lab.mk make/talos.mk make/sdk.mk

LINK := -ldflags '-s -w'
# Scenarios spend most of their time in waits, so several run side by side. With too many, their API servers starve.
SCENARIOS_AT_ONCE ?= 4
SCENARIOS := go -C tests test $(LINK) -count=1 -parallel $(SCENARIOS_AT_ONCE)

demo: lab
	bin/lab up examples/stack.yaml --yes --skip-preview
	bin/lab exec -- kubectl get nodes -o wide
	bin/lab exec -- etcdctl member list -w table
	bin/lab exec -- examples/hello.sh
	@echo
	@echo "The cluster is up in the lab. To go on:"
	@echo "  bin/lab exec -- kubectl get nodes     also pulumi, etcdctl and talosctl"
	@echo "  bin/lab up examples/stack.yaml        after you have edited that file"
	@echo "To stop and remove it all:"
	@echo "  bin/lab down"

# Go knows what is stale.
bin/example bin/pulumi-resource-kubetier: bin/%:
	go build $(LINK) -o $@ ./cmd/$*

test: lint test-fast test-agent lab test-plugins test-scenarios

test-fast: test-generate
	go test $(LINK) ./...
	go -C kubetiertest test $(LINK) ./...

test-agent: $(CONDA)
	PYTHONPATH=internal/etcdnode/agent .tools/conda/bin/python -B -m unittest discover tests/agent

test-scenarios: lab sdk-tools $(TEST_TOOLS)
	$(SCENARIOS) -p 1 -timeout 85m ./...

# SEED repeats a run.
test-chaos: lab $(TEST_TOOLS)
	$(SCENARIOS) -timeout 180m -tags chaos -v -run 'TestChaos|TestEtcd(Grows|Heals|Survives|Restores|Moves)|TestLive(Linked|Stacked|Reboots)' ./scenarios

bench: lab $(TEST_TOOLS)
	$(SCENARIOS) -timeout 120m -tags bench -v -parallel 1 -run 'TestMeasure|TestLive|TestEtcdMoves$$' ./scenarios

lint: $(CONDA) $(LINTERS) lint-languages
	tools/lint.sh

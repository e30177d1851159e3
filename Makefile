.DEFAULT_GOAL := demo
# Builds are heavy on memory, and Go already uses every core.
.NOTPARALLEL:
.PHONY: always demo test test-fast test-scenarios test-chaos bench lint test-rules bin/example bin/kubetier bin/pulumi-resource-kubetier

include make/tools.mk make/plugins.mk make/lab.mk make/talos.mk make/releases.mk make/logins.mk make/sdk.mk

LINK := -ldflags '-s -w'
# Scenarios spend most of their time in waits, so several run side by side. With too many, their API servers get too little processor time.
SCENARIOS_AT_ONCE ?= 4
GO_TEST := go -C tests test $(LINK) -count=1 -parallel $(SCENARIOS_AT_ONCE)
AREAS := $(patsubst tests/%/main_test.go,%,$(wildcard tests/scenarios/*/main_test.go))
# All areas run side by side and share one queue (tests/scenarios/harness/turns). Go's timeout would count the time in
# that queue, so SCENARIO_TIMEOUT limits each scenario in its place.
TEST_AREAS := SCENARIO_PACKAGES=$(words $(AREAS)) $(GO_TEST) -p $(words $(AREAS)) -timeout 0 $(AREAS:%=./%)

demo: lab
	bin/lab up examples/stack.yaml --yes --skip-preview
	bin/lab exec -- kubectl get nodes -o wide
	bin/lab exec -- etcdctl member list -w table
	bin/lab exec -- examples/hello.sh
	@echo
	@echo "The cluster is up in the lab. To go on:"
	@echo "  bin/lab exec -- kubectl get nodes     also kubetier, pulumi, etcdctl and talosctl"
	@echo "  bin/lab up examples/stack.yaml        after you have edited that file"
	@echo "To stop and remove it all:"
	@echo "  bin/lab down"

# Go knows what is stale.
bin/example bin/kubetier bin/pulumi-resource-kubetier: bin/%:
	go build $(LINK) -o $@ ./cmd/$*

# The lab's machines all run the host's architecture, whatever their instance type.
bin/pulumi-resource-kubetier: bin/kubetier-agent-linux-$(shell go env GOHOSTARCH)

bin/kubetier-agent-linux-%: always
	GOARCH=$* $(shell cat internal/plugin/agents/build.txt) -o $@ ./cmd/kubetier-agent

test: lint test-fast lab test-plugins test-scenarios

test-fast: test-generate
	go test $(LINK) ./...
	go -C kubetiertest test $(LINK) ./...

test-scenarios: lab sdk-tools $(TEST_TOOLS) $(firstword $(RELEASE_BUILDS))
	$(GO_TEST) -p 1 -timeout 30m $$(go -C tests list ./... | grep -v $(AREAS:%=-e '/%$$'))
	SCENARIO_TIMEOUT=40m $(TEST_AREAS)

# SEED repeats a run. TestChaos has four labs and TestEtcdLosesEveryMember measures time, so each runs alone.
test-chaos: lab sdk-tools $(TEST_TOOLS) $(RELEASE_BUILDS)
	$(GO_TEST) -timeout 120m -tags chaos -v -run 'TestChaos|TestEtcdLosesEveryMember' ./scenarios/etcd
	SCENARIO_TIMEOUT=90m $(TEST_AREAS) -tags chaos -v -run 'TestEtcd(BacksUpContinuously|Behind|Grows|Heals|MendsItself|Survives|Restores|Moves|Rotates)|TestLive|TestPoolsDrain|TestPrivateCluster|TestUpgradeOf|TestRestoreOf|TestRotation'

bench: lab $(TEST_TOOLS)
	$(GO_TEST) -timeout 120m -tags bench -v -p 1 -parallel 1 -run 'TestMeasure|TestLive|TestEtcdMoves$$|TestEtcdMendsItself|TestRotation$$' ./bench $(AREAS:%=./%)

lint: $(CONDA) $(LINTERS) lint-languages test-rules
	tools/lint.sh

test-rules: .tools/promtool/promtool
	$< check config monitoring/prometheus.yaml
	$< check rules monitoring/etcd-rules.yaml
	$< test rules monitoring/etcd-rules_test.yaml

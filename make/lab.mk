# The lab: a local cloud that runs the unchanged components. See docs/lab.md.

.PHONY: lab bin/lab bin/lab-talos test-lab

lab: tools plugins bin/lab bin/lab-talos bin/pulumi-resource-kubetier bin/example

# Go knows what is stale.
bin/lab bin/lab-talos: bin/%:
	go -C tests build -ldflags '-s -w' -o "$(CURDIR)/$@" ./cmd/$*

test-lab: tools bin/lab
	go -C tests test -count=1 -ldflags '-s -w' ./lab/... ./cmd/lab

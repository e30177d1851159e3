# The real AWS cloud controller, which the lab's machines run for a cluster with aws.cloudController.

CLOUD_CONTROLLER := .tools/bin/aws-cloud-controller-manager
TEST_TOOLS += $(CLOUD_CONTROLLER)

.PHONY: cloud-controller
cloud-controller: $(CLOUD_CONTROLLER)

$(CLOUD_CONTROLLER): tools/cloud-controller/go.mod
	@echo "Building the AWS cloud controller (about 5 minutes the first time)"
	go -C tools/cloud-controller build -ldflags '-s -w' -o "$(CURDIR)/$(@D)/" tool
	@touch $@

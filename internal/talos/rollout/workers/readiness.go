package workers

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kubetier/pulumi-kubetier/internal/kube"
)

// hasCNI reports whether Nodes can be Ready, which a Ready control-plane Node proves. Until the user has installed a CNI
// none can, and installing it may be the program's next step.
func hasCNI(ctx context.Context, api Kubernetes) (bool, error) {
	servers, err := api.Nodes(ctx, "node-role.kubernetes.io/control-plane")
	return slices.ContainsFunc(servers, func(server *kube.Node) bool {
		ready, _ := server.Readiness()
		return ready == "True"
	}), err
}

// checkTakesPods returns nil if a Node can take the pods of one that it replaces, and otherwise the reason.
func checkTakesPods(node *kube.Node, needsReady bool) error {
	if ready, message := node.Readiness(); node.Silent() || needsReady && ready != "True" {
		return fmt.Errorf("it is not Ready: %s", message)
	}
	if node.AwaitsCloudController() {
		return errors.New("the cloud controller has not initialised it")
	}
	return nil
}

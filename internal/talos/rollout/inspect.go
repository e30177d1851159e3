package rollout

import (
	"context"
	"fmt"

	"github.com/kubetier/pulumi-kubetier/internal/talos/rollout/plan"
)

// Inspection is what a refresh finds.
type Inspection struct {
	// Drift describes each difference from the Spec that a rollout would put right.
	Drift []string
	// ClusterUID identifies the data if all API servers that are ready serve the same, and is otherwise "".
	ClusterUID string
}

// Inspect observes the machines once and takes no step. A machine that is down gets a warning and is no error,
// since a refresh is the first step in replacing it.
func (r *Rollout) Inspect(ctx context.Context) (Inspection, error) {
	v, err := r.observeAndRecord(ctx)
	if err != nil {
		return Inspection{}, err
	}
	var drift []string
	for _, m := range v.Machines {
		switch {
		case !m.Wanted:
			drift = append(drift, fmt.Sprintf("%s is still to be retired", m.Machine))
		case m.Phase == plan.Maintenance:
			drift = append(drift, fmt.Sprintf("%s has no config", m.Machine))
		case m.Phase == plan.Configured && !m.UpToDate:
			drift = append(drift, fmt.Sprintf("%s runs another config than the stack's", m.Machine))
		case !m.Ready:
			r.console.Warn("%s is not serving: %v", m.Machine, m.Problem)
		}
	}
	return Inspection{Drift: drift, ClusterUID: r.agreedClusterUID(ctx, v)}, nil
}

func (o observer) agreedClusterUID(ctx context.Context, v plan.View) (agreed string) {
	for _, m := range v.Machines {
		if !m.Ready {
			continue
		}
		uid, err := o.clients.Kubernetes(m.Machine).ClusterUID(ctx)
		if err != nil || agreed != "" && uid != agreed {
			return ""
		}
		agreed = uid
	}
	return agreed
}

package plan

import (
	"errors"
	"fmt"

	"github.com/kubetier/pulumi-kubetier/internal/compat"
)

// ErrMoving refuses a program that has dropped a move, or its tier, before the move has finished.
var ErrMoving = errors.New("etcd.move: the data has not finished moving; put the EtcdTier and its move back, and run `pulumi up` until it succeeds")

// refuseUnsafeGoal repeats the preview's checks against what really runs. The preview compares with the state, and a
// deployment that was killed has changed machines without recording it.
func (v View) refuseUnsafeGoal() (Step, bool) {
	err := errors.Join(v.checkVersion(), v.CheckTopology())
	return Step{Action: Refuse, Err: err}, err != nil
}

// checkVersion refuses a Kubernetes version that an API server that is ready cannot be upgraded to.
func (v View) checkVersion() error {
	for _, m := range v.all(func(m *Status) bool { return m.Ready }) {
		if err := compat.CheckKubernetesUpgrade(m.KubernetesVersion, v.KubernetesVersion); err != nil {
			return fmt.Errorf("kubernetesVersion: %q %w (seen on %s)", v.KubernetesVersion, err, m.Machine)
		}
	}
	return nil
}

// CheckTopology returns ErrMoving if the machines are part of the way through a move, and the goal has none.
func (v View) CheckTopology() error {
	otherKind := v.first(func(m *Status) bool { return m.Phase == Configured && m.Linked == v.Stacked })
	if !v.Moving && (otherKind != nil || v.TierMembers) {
		return ErrMoving
	}
	return nil
}

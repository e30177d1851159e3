package etcd

import (
	"encoding/json"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/kubetier/pulumi-kubetier/internal/inputs"
)

// Ref links a control plane to a tier. It is the internal form of an EtcdRef.
type Ref struct {
	ClusterID, SecurityGroupID pulumi.StringInput
	Hosts                      pulumi.StringArrayInput
	ClientCaCert, ClientCaKey  pulumi.StringInput
	Move, Handover             pulumi.StringInput
}

func (t *builder) ref() (Ref, error) {
	ref := Ref{
		ClusterID: t.out.ClusterID, SecurityGroupID: t.out.SecurityGroupID, Hosts: t.linkHosts(),
		ClientCaCert: t.pki.client.cert, ClientCaKey: t.pki.client.key,
	}
	if t.Move == "" {
		return ref, nil
	}
	// Only the control plane can carry out a move, because the stacked members come and go with its machines.
	// So it gets the inputs of the tier's Membership.
	membership, err := t.membershipInputs().Map()
	ref.Move = pulumi.String(t.Move)
	ref.Handover = membership.ToMapOutput().ApplyT(func(in map[string]any) (string, error) { return asJSON(in) }).(pulumi.StringOutput)
	return ref, err
}

// Placeholder returns the ref as a control plane will see it, with everything that does not exist yet or has a mistake unknown.
func (s *Spec) Placeholder(r *inputs.Reader) *Ref {
	unknown := inputs.Unknown.AsString("")
	ref := &Ref{ClusterID: unknown, SecurityGroupID: unknown, Hosts: inputs.Unknown.AsStrings(nil), ClientCaCert: unknown, ClientCaKey: unknown}
	if s.TierName.Known() && s.domain.Known() {
		ref.Hosts = s.linkHosts()
	}
	if inputs.Plain(r, "move", s.Move).Known() && s.Move != "" {
		ref.Move, ref.Handover = pulumi.String(s.Move), unknown
	}
	return ref
}

func asJSON(v any) (string, error) {
	text, err := json.Marshal(v)
	return string(text), err
}

package harness

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

// Flat returns a program that makes the AWS resources of a decrypted state, with no components and no waits,
// and the state that this program would leave. A resource depends only on those whose IDs and addresses it uses.
func Flat(state apitype.DeploymentV3) (pulumi.RunFunc, apitype.DeploymentV3) {
	root, flat := state.Resources[0].URN, state
	flat.Resources = nil
	var made []apitype.ResourceV3
	var version string
	for _, r := range state.Resources {
		switch {
		case r.Type == resource.RootStackType:
			root, r.Outputs = r.URN, nil
		case r.Type == "pulumi:providers:aws":
			version, _ = r.Inputs["version"].(string)
		case strings.HasPrefix(string(r.Type), "aws:"):
			r = apitype.ResourceV3{
				URN:    resource.NewURN(root.Stack(), root.Project(), "", r.Type, fmt.Sprint("r", len(made))),
				Custom: true, ID: r.ID, Type: r.Type, Inputs: r.Inputs, Outputs: r.Outputs, Parent: root, Provider: r.Provider,
			}
			made = append(made, r)
		default:
			continue
		}
		flat.Resources = append(flat.Resources, r)
	}

	return func(ctx *pulumi.Context) error {
		known := references{}
		for _, r := range made {
			var now struct {
				pulumi.CustomResourceState
				Outputs pulumi.MapOutput `pulumi:""`
			}
			if err := ctx.RegisterResource(string(r.Type), r.URN.Name(), known.input(r.Inputs), &now, pulumi.Version(version)); err != nil {
				return err
			}
			if _, taken := known[string(r.ID)]; !taken {
				known[string(r.ID)] = now.ID().ToStringOutput()
			}
			for _, key := range []string{"arn", "dnsName", "privateIp", "publicIp"} {
				if was, _ := r.Outputs[key].(string); was != "" && known[was] == nil {
					known[was] = now.Outputs.MapIndex(pulumi.String(key))
				}
			}
		}
		return nil
	}, flat
}

// references holds what stands for each ID or address of the state.
type references map[string]pulumi.Input

func (known references) input(value any) pulumi.Input {
	switch value := value.(type) {
	case string:
		if known[value] != nil {
			return known[value]
		}
	case []any:
		list := pulumi.Array{}
		for _, item := range value {
			list = append(list, known.input(item))
		}
		return list
	case map[string]any:
		if plain, secret := Reveal(value); secret {
			return pulumi.ToSecret(known.input(plain))
		}
		object := pulumi.Map{}
		defaults, _ := value["__defaults"].([]any)
		for key := range value {
			if key != "__defaults" && key != "tagsAll" && (key == "name" || !slices.Contains(defaults, any(key))) {
				object[key] = known.input(value[key])
			}
		}
		return object
	}
	return pulumi.ToOutput(value)
}

package components

import (
	"time"

	"github.com/kubetier/pulumi-kubetier/internal/etcdnode"
	"github.com/kubetier/pulumi-kubetier/internal/inputs"
	"github.com/kubetier/pulumi-kubetier/internal/policy"
	"github.com/pulumi/pulumi-aws/sdk/v6/go/aws/ssm"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

// parameter stores an encrypted value that the tier's machines can read.
func (t *etcdBuilder) parameter(name string, path func(tierID string) string, value pulumi.StringInput) (*ssm.Parameter, error) {
	return ssm.NewParameter(t.ctx, name, &ssm.ParameterArgs{
		Name:  t.plan.TierID.ApplyT(path).(pulumi.StringOutput),
		Type:  pulumi.String("SecureString"),
		Value: value,
		// The name is the tier's alone, so one that is there already was left by a killed deployment.
		Overwrite: pulumi.Bool(true),
		Tags:      t.tags.named(name),
	}, t.options(replaceable)...)
}

// identity makes the machines' settings, and the role that lets them read those and write backups.
func (t *etcdBuilder) identity() error {
	b := t.backups
	origin := inputs.From(t.archiveURL, t.defragmentMib, b.interval, b.recent, b.hourly, b.daily)
	value := pulumi.All(t.pki.client.cert, t.pki.peer.cert, t.bucket, t.prefix, t.metricsTier(), origin.AsBool(true)).
		ApplyT(func(v []any) (string, error) {
			settings := etcdnode.Settings{
				ClientCA: v[0].(string), PeerCA: v[1].(string), MetricsTier: v[4].(string),
				ArchiveURL: t.archiveURL.V, DefragmentMib: t.defragmentMib.V,
			}
			if b.enabled {
				interval, _ := time.ParseDuration(b.interval.V) // It has been checked.
				settings.Backups = &etcdnode.Backups{
					Bucket: v[2].(string), Prefix: v[3].(string), Seconds: int(interval.Seconds()),
					Recent: b.recent.V, Hourly: b.hourly.V, Daily: b.daily.V,
				}
			}
			return asJSON(settings)
		}).(pulumi.StringOutput)
	settings, err := t.parameter(t.child("settings"), etcdnode.SettingsParameter, value)
	if err != nil {
		return err
	}
	document := pulumi.All(settings.Arn, t.bucket, t.prefix, inputs.From(b.restoreFrom, b.kmsKey).AsBool(true)).ApplyT(func(v []any) string {
		return policy.Etcd(policy.EtcdNeeds{
			SettingsARN: v[0].(string),
			Backups:     policy.Folder{Bucket: v[1].(string), Prefix: v[2].(string)},
			Restore:     policy.Folder{Bucket: b.source.Bucket, Prefix: b.source.Prefix},
			KeyARN:      b.kmsKey.V,
			Metrics:     t.alarms != nil,
		})
	}).(pulumi.StringOutput)
	profile, rights, err := t.instanceProfile("etcd", document)
	t.profile, t.before = profile, append(t.before, rights, settings)
	return err
}

package components

import (
	"time"

	"github.com/kubetier/pulumi-kubetier/internal/names"
	"github.com/pulumi/pulumi-aws/sdk/v6/go/aws/cloudwatch"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

// metricsTier is the dimension under which the leader reports, or "" without alarms.
func (t *etcdBuilder) metricsTier() pulumi.StringInput {
	if t.alarms == nil {
		return pulumi.String("")
	}
	return t.plan.TierID
}

// alarm makes the alarms. A tier that reports nothing sets them all off.
func (t *etcdBuilder) alarm() error {
	if t.alarms == nil {
		return nil
	}
	type alarm struct {
		name, metric, comparison, description string
		threshold                             pulumi.Float64Input
	}
	alarms := []alarm{
		{"missing-member", "Members", "LessThanThreshold", "An etcd member is out of touch with the leader.", pulumi.Float64(len(t.nodes))},
		{"near-quota", "QuotaUsed", "GreaterThanThreshold", "The etcd database is over 80% of its quota.", pulumi.Float64(80)},
	}
	if interval := t.backups.interval; t.backups.enabled {
		limit := interval.AsString(interval.V).ApplyT(func(text string) (float64, error) {
			d, err := time.ParseDuration(text)
			return (2*d + 5*time.Minute).Seconds(), err
		}).(pulumi.Float64Output)
		alarms = append(alarms, alarm{"stale-backup", "BackupAge", "GreaterThanThreshold", "etcd has missed two snapshots.", limit})
	}
	for _, a := range alarms {
		name := names.Short(200, t.builder.name, "etcd", a.name)
		_, err := cloudwatch.NewMetricAlarm(t.ctx, name, &cloudwatch.MetricAlarmArgs{
			AlarmDescription: pulumi.String(a.description),
			Namespace:        pulumi.String("kubetier"), MetricName: pulumi.String(a.metric), Dimensions: pulumi.StringMap{"Tier": t.metricsTier()},
			Statistic: pulumi.String("Maximum"), Period: pulumi.Int(60), EvaluationPeriods: pulumi.Int(3),
			ComparisonOperator: pulumi.String(a.comparison), Threshold: a.threshold, TreatMissingData: pulumi.String("breaching"),
			AlarmActions: asArray(t.alarms.Actions), OkActions: asArray(t.alarms.Actions), Tags: t.tags.named(name),
		}, t.options(pulumi.DependsOn([]pulumi.Resource{&t.membership}))...)
		if err != nil {
			return err
		}
	}
	return nil
}

func asArray(in pulumi.StringArrayInput) pulumi.ArrayInput {
	if in == nil {
		return nil
	}
	return in.ToStringArrayOutput().ApplyT(func(items []string) []any {
		array := make([]any, len(items))
		for i, item := range items {
			array[i] = item
		}
		return array
	}).(pulumi.ArrayOutput)
}

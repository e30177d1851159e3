package etcd

import (
	"time"

	"github.com/pulumi/pulumi-aws/sdk/v6/go/aws/cloudwatch"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/kubetier/pulumi-kubetier/internal/names"
)

// AlarmSpec holds the arguments of the CloudWatch alarms.
type AlarmSpec struct {
	// Actions is passed on to AWS unread, since it may come from a topic that is still being made.
	Actions pulumi.StringArrayInput
}

// metricsTier is the dimension under which the leader reports, or "" without alarms.
func (t *builder) metricsTier() pulumi.StringInput {
	if t.Alarms == nil {
		return pulumi.String("")
	}
	return t.preflight.TierID
}

// alarms makes the CloudWatch alarms. Missing data counts as a breach, so a tier that reports nothing raises all of them.
func (t *builder) alarms() error {
	if t.Alarms == nil {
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
	if interval := t.Backups.Interval; t.Backups.Enabled {
		limit := interval.AsString(interval.V).ApplyT(func(text string) (float64, error) {
			d, err := time.ParseDuration(text)
			return (2*d + 5*time.Minute).Seconds(), err
		}).(pulumi.Float64Output)
		alarms = append(alarms, alarm{"stale-backup", "BackupAge", "GreaterThanThreshold", "etcd has missed two snapshots.", limit})
	}
	for _, a := range alarms {
		name := names.Short(200, t.Name, "etcd", a.name)
		_, err := cloudwatch.NewMetricAlarm(t.Ctx, name, &cloudwatch.MetricAlarmArgs{
			AlarmDescription: pulumi.String(a.description),
			Namespace:        pulumi.String("kubetier"), MetricName: pulumi.String(a.metric), Dimensions: pulumi.StringMap{"Tier": t.metricsTier()},
			Statistic: pulumi.String("Maximum"), Period: pulumi.Int(60), EvaluationPeriods: pulumi.Int(3),
			ComparisonOperator: pulumi.String(a.comparison), Threshold: a.threshold, TreatMissingData: pulumi.String("breaching"),
			AlarmActions: asArray(t.Alarms.Actions), OkActions: asArray(t.Alarms.Actions), Tags: t.Tags.Named(name),
		}, t.Options(pulumi.DependsOn([]pulumi.Resource{&t.membership}))...)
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

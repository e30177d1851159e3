package components

import (
	"errors"
	"regexp"
	"time"

	"github.com/kubetier/pulumi-kubetier/internal/etcdtier"
	"github.com/kubetier/pulumi-kubetier/internal/inputs"
	"github.com/kubetier/pulumi-kubetier/internal/names"
	"github.com/pulumi/pulumi-aws/sdk/v6/go/aws/s3"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

type backupSpec struct {
	enabled, disposable                   bool
	optional                              inputs.Value[bool]
	kmsKey, bucket, interval, restoreFrom inputs.Value[string]
	recent, hourly, daily, undeleteDays   inputs.Value[int]
	source                                etcdtier.Source
}

var bucketName = regexp.MustCompile(`^[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]$`)

func readBackups(r *inputs.Reader, tier *EtcdTierArgs) backupSpec {
	args := tier.Backups
	if args == nil {
		args = inputs.Prepare(r, args)
	}
	b := backupSpec{
		enabled: !args.Disabled, disposable: args.DeleteOnDestroy,
		optional:     r.Bool("backups.proceedOnFailure", args.ProceedOnFailure),
		kmsKey:       r.String("backups.kmsKeyArn", args.KmsKeyArn).Check(names.KeyARN),
		recent:       r.Int("backups.keepRecent", args.KeepRecent).Check(inputs.Between(1, 10000)),
		hourly:       r.Int("backups.keepHourly", args.KeepHourly).Check(inputs.Between(0, 10000)),
		daily:        r.Int("backups.keepDaily", args.KeepDaily).Check(inputs.Between(0, 10000)),
		undeleteDays: r.Int("backups.undeleteDays", args.UndeleteDays).Check(inputs.Between(1, 10000)),
	}
	b.bucket = r.String("backups.bucket", args.Bucket).Check(func(name string) (string, error) {
		if !bucketName.MatchString(name) {
			return "", errors.New("is not a bucket's name; give the name alone, such as my-backups")
		}
		return name, nil
	})
	b.interval = r.String("backups.interval", args.Interval).Check(names.Duration).Check(func(text string) (string, error) {
		if d, _ := time.ParseDuration(text); d < 10*time.Second {
			return "", errors.New("is too short; use 10s or more")
		}
		return text, nil
	})
	b.restoreFrom = r.String("restoreFrom", tier.RestoreFrom).Check(func(text string) (_ string, err error) {
		if text == "" {
			return "", nil
		}
		if b.source, err = etcdtier.ParseSource(text); err == nil && !b.enabled && b.source.Bucket == "" && b.source.Name != etcdtier.Survivor {
			err = errors.New("needs the tier's backups, which are disabled; give the whole s3:// address")
		}
		return text, err
	})
	return b
}

// storage settles where snapshots go.
func (t *etcdBuilder) storage() (err error) {
	none := pulumi.String("").ToStringOutput()
	t.bucket, t.prefix, t.out.BackupLocation = none, none, none
	if !t.backups.enabled {
		return nil
	}
	t.bucket = t.backups.bucket.AsString(t.backups.bucket.V)
	if !t.backups.bucket.Set {
		if t.bucket, err = t.ownBucket(); err != nil {
			return err
		}
	}
	// Each tier has a folder of its own, so that two tiers in one bucket never thin each other's snapshots.
	t.prefix = pulumi.Sprintf("etcd-%s/", t.plan.TierID)
	t.out.BackupLocation = pulumi.Sprintf("s3://%s/%s", t.bucket, t.prefix)
	if t.backups.disposable && !t.backups.bucket.Set {
		return nil
	}
	return t.custom(etcdtier.Notice.Token, t.builder.name, pulumi.Map{"location": t.out.BackupLocation}, &struct{ pulumi.CustomResourceState }{})
}

// ownBucket makes a versioned bucket and returns its name. It stays, with its settings, when the tier goes.
func (t *etcdBuilder) ownBucket() (pulumi.StringOutput, error) {
	name, yes := names.Bucket(50, t.builder.name, "etcd-backups"), pulumi.Bool(true)
	opts := t.options()
	if !t.backups.disposable {
		opts = t.options(pulumi.RetainOnDelete(true))
	}
	bucket, err := s3.NewBucketV2(t.ctx, name, &s3.BucketV2Args{ForceDestroy: pulumi.Bool(t.backups.disposable), Tags: t.tags.named(name)}, opts...)
	if err != nil {
		return pulumi.StringOutput{}, err
	}
	private, errPrivate := s3.NewBucketPublicAccessBlock(t.ctx, name, &s3.BucketPublicAccessBlockArgs{
		Bucket: bucket.Bucket, BlockPublicAcls: yes, BlockPublicPolicy: yes, IgnorePublicAcls: yes, RestrictPublicBuckets: yes,
	}, opts...)
	encryption := s3.BucketServerSideEncryptionConfigurationV2RuleApplyServerSideEncryptionByDefaultArgs{SseAlgorithm: pulumi.String("AES256")}
	if key := t.backups.kmsKey; key.Set {
		encryption.SseAlgorithm, encryption.KmsMasterKeyId = pulumi.String("aws:kms"), key.AsString(key.V)
	}
	encrypted, errEncrypted := s3.NewBucketServerSideEncryptionConfigurationV2(t.ctx, name, &s3.BucketServerSideEncryptionConfigurationV2Args{
		Bucket: bucket.Bucket,
		Rules: s3.BucketServerSideEncryptionConfigurationV2RuleArray{s3.BucketServerSideEncryptionConfigurationV2RuleArgs{
			ApplyServerSideEncryptionByDefault: encryption,
		}},
	}, opts...)
	versioned, errVersioned := s3.NewBucketVersioningV2(t.ctx, name, &s3.BucketVersioningV2Args{
		Bucket: bucket.Bucket, VersioningConfiguration: s3.BucketVersioningV2VersioningConfigurationArgs{Status: pulumi.String("Enabled")},
	}, opts...)
	if err := errors.Join(errPrivate, errEncrypted, errVersioned); err != nil {
		return pulumi.StringOutput{}, err
	}
	// Only hidden versions ever expire. A current snapshot stays however old it gets.
	days := t.backups.undeleteDays
	_, err = s3.NewBucketLifecycleConfigurationV2(t.ctx, name, &s3.BucketLifecycleConfigurationV2Args{
		Bucket: bucket.Bucket,
		Rules: s3.BucketLifecycleConfigurationV2RuleArray{s3.BucketLifecycleConfigurationV2RuleArgs{
			Id: pulumi.String("undelete"), Status: pulumi.String("Enabled"),
			Filter:                         s3.BucketLifecycleConfigurationV2RuleFilterArgs{Prefix: pulumi.String("etcd-")},
			NoncurrentVersionExpiration:    s3.BucketLifecycleConfigurationV2RuleNoncurrentVersionExpirationArgs{NoncurrentDays: days.AsInt(days.V)},
			Expiration:                     s3.BucketLifecycleConfigurationV2RuleExpirationArgs{ExpiredObjectDeleteMarker: yes},
			AbortIncompleteMultipartUpload: s3.BucketLifecycleConfigurationV2RuleAbortIncompleteMultipartUploadArgs{DaysAfterInitiation: pulumi.Int(1)},
		}},
	}, append(opts, pulumi.DependsOn([]pulumi.Resource{versioned}))...)
	t.before = append(t.before, private, encrypted, versioned)
	return bucket.Bucket, err
}

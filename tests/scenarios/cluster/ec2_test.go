package cluster_test

import (
	"encoding/xml"
	"testing"

	"github.com/kubetier/pulumi-kubetier/tests/lab/labtest"
	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness"
)

func describeEC2[T any](t *testing.T, s *harness.Stack, region, action string, params map[string]string) (answer T) {
	t.Helper()
	if err := xml.Unmarshal([]byte(harness.Must(s.Lab.Query(region, "ec2", action, params))(t)), &answer); err != nil {
		t.Fatal(err)
	}
	return answer
}

type ec2Tag struct {
	Key   string `xml:"key"`
	Value string `xml:"value"`
}

type ec2Volume struct {
	Type       string   `xml:"volumeType"`
	Size       int      `xml:"size"`
	IOPS       int      `xml:"iops"`
	Throughput int      `xml:"throughput"`
	Encrypted  bool     `xml:"encrypted"`
	Tags       []ec2Tag `xml:"tagSet>item"`
}

func diskOf(t *testing.T, s *harness.Stack, m labtest.Machine) ec2Volume {
	t.Helper()
	volumes := describeEC2[struct {
		Items []ec2Volume `xml:"volumeSet>item"`
	}](t, s, m.Region, "DescribeVolumes", map[string]string{"Filter.1.Name": "attachment.instance-id", "Filter.1.Value.1": m.ID}).Items
	if len(volumes) != 1 {
		t.Fatalf("%s has %d disks, want 1", m.Tags["Name"], len(volumes))
	}
	return volumes[0]
}

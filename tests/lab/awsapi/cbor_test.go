package awsapi

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"reflect"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"

	"github.com/kubetier/pulumi-kubetier/tests/lab/model"
)

func TestMetricsFromTheGoSDKReachMotoAsAQuery(t *testing.T) {
	forms := make(chan url.Values, 1)
	moto := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = r.ParseForm()
		forms <- r.PostForm
		_, _ = w.Write([]byte("<PutMetricDataResponse/>"))
	}))
	defer moto.Close()
	lab := httptest.NewServer(New(moto.Listener.Addr().String(), nil, nil))
	defer lab.Close()
	client := cloudwatch.New(cloudwatch.Options{
		Region: "eu-west-1", BaseEndpoint: &lab.URL, RetryMaxAttempts: 1,
		Credentials: credentials.NewStaticCredentialsProvider(model.DeployerKey, "secret", ""),
	})
	_, err := client.PutMetricData(t.Context(), &cloudwatch.PutMetricDataInput{
		Namespace: aws.String("kubetier"), MetricData: []types.MetricDatum{{MetricName: aws.String("Members"), Value: aws.Float64(2.5)}},
	})
	if err != nil {
		t.Fatal(err)
	}
	want := url.Values{
		"Action": {"PutMetricData"}, "Version": {"2010-08-01"}, "Namespace": {"kubetier"},
		"MetricData.member.1.MetricName": {"Members"}, "MetricData.member.1.Value": {"2.5"},
	}
	if got := <-forms; !reflect.DeepEqual(got, want) {
		t.Errorf("moto got %v; want %v", got, want)
	}
}

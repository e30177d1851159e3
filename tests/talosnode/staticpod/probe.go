package staticpod

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kubetier/pulumi-kubetier/tests/talosnode/container"
	"github.com/kubetier/pulumi-kubetier/tests/talosnode/loop"
)

// The kubelet does not verify the certificate of a probed server.
var probeClient = &http.Client{Transport: &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}

// prober runs the probes of one run of a container.
type prober struct {
	nodeIP    string
	container corev1.Container
	spec      container.Spec
}

// run reports readiness until ctx ends, and calls kill when the startup or liveness probe fails.
func (p prober) run(ctx context.Context, ready func(bool), kill func(error)) {
	started := p.container.StartupProbe == nil
	p.watch(ctx, p.container.StartupProbe, func(err error) bool {
		if started = err == nil; !started {
			kill(fmt.Errorf("startup probe failed: %w", err))
		}
		return false
	})
	if !started {
		return
	}
	go p.watch(ctx, p.container.LivenessProbe, func(err error) bool {
		if err != nil {
			kill(fmt.Errorf("liveness probe failed: %w", err))
		}
		return err == nil
	})
	ready(p.container.ReadinessProbe == nil)
	p.watch(ctx, p.container.ReadinessProbe, func(err error) bool {
		ready(err == nil)
		return true
	})
}

// watch passes on each success, and each failure from the threshold on, while verdict returns true.
func (p prober) watch(ctx context.Context, probe *corev1.Probe, verdict func(error) bool) {
	if probe == nil {
		return
	}
	var failures int32
	for pause := probe.InitialDelaySeconds; loop.Sleep(ctx, time.Duration(pause)*time.Second); pause = cmp.Or(probe.PeriodSeconds, 10) {
		err := p.try(ctx, probe)
		if failures++; err == nil {
			failures = 0
		}
		if ctx.Err() != nil || (err == nil || failures >= cmp.Or(probe.FailureThreshold, 3)) && !verdict(err) {
			return
		}
	}
}

func (p prober) try(ctx context.Context, probe *corev1.Probe) error {
	// The lab's machines share a few cores, so a slow answer says nothing about the program.
	ctx, cancel := context.WithTimeout(ctx, time.Duration(max(probe.TimeoutSeconds, 5))*time.Second)
	defer cancel()
	switch {
	case probe.TCPSocket != nil:
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", p.address(probe.TCPSocket.Host, probe.TCPSocket.Port))
		if err != nil {
			return err
		}
		return conn.Close()
	case probe.HTTPGet != nil:
		get := probe.HTTPGet
		url := strings.ToLower(string(cmp.Or(get.Scheme, corev1.URISchemeHTTP))) + "://" + p.address(get.Host, get.Port)
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, url+"/"+strings.TrimPrefix(get.Path, "/"), nil)
		if err != nil {
			return err
		}
		response, err := probeClient.Do(request)
		if err != nil {
			return err
		}
		if _ = response.Body.Close(); response.StatusCode >= http.StatusBadRequest {
			return errors.New(response.Status)
		}
		return nil
	case probe.Exec != nil:
		// It runs beside the container, with the same image, user and volumes.
		spec := p.spec
		spec.Args = probe.Exec.Command
		return container.Run(ctx, spec, 0)
	}
	return errors.New("the lab runs only TCP, HTTP and exec probes")
}

func (p prober) address(host string, port intstr.IntOrString) string {
	number := port.IntValue()
	for _, named := range p.container.Ports {
		if port.Type == intstr.String && named.Name == port.StrVal {
			number = int(named.ContainerPort)
		}
	}
	return net.JoinHostPort(cmp.Or(host, p.nodeIP), strconv.Itoa(number))
}

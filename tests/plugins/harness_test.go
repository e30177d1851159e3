package plugins

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/util/rpcutil"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"golang.org/x/sys/unix"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/structpb"
)

const isolatedEnv = "PLUGINS_TEST_ISOLATED"

// TestMain moves the tests into a network namespace, where the AWS provider can reach nothing.
func TestMain(m *testing.M) {
	run := rerunIsolated
	if os.Getenv(isolatedEnv) != "" {
		run = raiseLoopback
	}
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	if os.Getenv(isolatedEnv) != "" {
		os.Exit(m.Run())
	}
}

func rerunIsolated() error {
	cmd := exec.Command(os.Args[0], os.Args[1:]...)
	cmd.Env = append(os.Environ(), isolatedEnv+"=1", "AWS_EC2_METADATA_DISABLED=true")
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
	err := cmd.Run()
	if errors.Is(err, os.ErrPermission) {
		return fmt.Errorf("these tests need root, to make a network namespace: %w", err)
	}
	return err
}

func raiseLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	if err != nil {
		return err
	}
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return errors.Join(unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request), unix.Close(socket))
}

type props = map[string]any

// engine accepts a plugin's log messages.
type engine struct {
	pulumirpc.UnimplementedEngineServer
}

func (engine) Log(context.Context, *pulumirpc.LogRequest) (*emptypb.Empty, error) {
	return &emptypb.Empty{}, nil
}

type plugin struct {
	pulumirpc.ResourceProviderClient
	t       *testing.T
	process *os.Process
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// start runs and configures an installed plugin.
func start(t *testing.T, name string, config props) *plugin {
	t.Helper()
	stop := make(chan bool)
	host, err := rpcutil.ServeWithOptions(rpcutil.ServeOptions{Cancel: stop, Init: func(s *grpc.Server) error {
		pulumirpc.RegisterEngineServer(s, engine{})
		return nil
	}})
	check(t, err)
	cmd := exec.Command("../../.tools/bin/pulumi-resource-"+name, fmt.Sprintf("127.0.0.1:%d", host.Port))
	cmd.Stderr = os.Stderr
	stdout, err := cmd.StdoutPipe()
	check(t, err)
	if err := cmd.Start(); err != nil {
		t.Fatalf("%v; run `make plugins`", err)
	}
	t.Cleanup(func() {
		_ = cmd.Process.Kill() // A test may have ended it already.
		_ = cmd.Wait()
		close(stop)
	})
	port, err := bufio.NewReader(stdout).ReadString('\n')
	check(t, err)
	conn, err := grpc.NewClient("127.0.0.1:"+strings.TrimSpace(port), grpc.WithTransportCredentials(insecure.NewCredentials()))
	check(t, err)
	p := &plugin{pulumirpc.NewResourceProviderClient(conn), t, cmd.Process}
	_, err = p.Configure(t.Context(), &pulumirpc.ConfigureRequest{Args: p.encode(config), AcceptSecrets: true})
	check(t, err)
	return p
}

func (p *plugin) encode(values props) *structpb.Struct {
	p.t.Helper()
	encoded, err := structpb.NewStruct(values)
	check(p.t, err)
	return encoded
}

func urn(token, name string) string { return "urn:pulumi:test::test::" + token + "::" + name }

// checked returns the inputs with the plugin's defaults.
func (p *plugin) checked(urn string, inputs props) *structpb.Struct {
	p.t.Helper()
	resp, err := p.Check(p.t.Context(), &pulumirpc.CheckRequest{Urn: urn, News: p.encode(inputs), RandomSeed: make([]byte, 32)})
	check(p.t, err)
	if len(resp.Failures) > 0 {
		p.t.Fatal(resp.Failures)
	}
	return resp.Inputs
}

// diff compares new inputs with a state that is the old inputs, and an ID.
func (p *plugin) diff(urn string, olds, news props) *pulumirpc.DiffResponse {
	p.t.Helper()
	state := p.checked(urn, olds)
	state.Fields["id"] = structpb.NewStringValue("id")
	resp, err := p.Diff(p.t.Context(), &pulumirpc.DiffRequest{Urn: urn, Id: "id", Olds: state, News: p.checked(urn, news)})
	check(p.t, err)
	return resp
}

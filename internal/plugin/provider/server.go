package provider

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"sync"

	"github.com/kubetier/pulumi-kubetier/internal/plugin/version"
	"github.com/pulumi/pulumi/sdk/v3/go/common/diag"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	sdk "github.com/pulumi/pulumi/sdk/v3/go/pulumi/provider"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/types/known/emptypb"
)

// Server is the plugin.
type Server struct {
	pulumirpc.UnimplementedResourceProviderServer

	Host *sdk.HostClient
	// Schema returns the package's schema as JSON.
	Schema     func() ([]byte, error)
	Components map[string]Constructor
	Resources  []Handler

	logged  sync.Map
	once    sync.Once
	running context.Context
	stop    context.CancelFunc

	// checked holds the URNs that the engine has sent to Check.
	checked sync.Map
}

// lifetime ends when the user interrupts the deployment.
func (s *Server) lifetime() context.Context {
	s.once.Do(func() { s.running, s.stop = context.WithCancel(context.Background()) })
	return s.running
}

// serve runs one request on the resource that the URN names.
func serve[T any](ctx context.Context, s *Server, urn string, do func(context.Context, Handler) (T, error)) (T, error) {
	token := string(resource.URN(urn).Type())
	for _, handler := range s.Resources {
		if handler.token() == token {
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			defer context.AfterFunc(s.lifetime(), cancel)()
			return do(ctx, handler)
		}
	}
	var none T
	return none, unknownType(token)
}

func unknownType(token string) error {
	return fmt.Errorf("the kubetier plugin %s does not know %s; install the plugin of the version that the program uses", version.Version, token)
}

func (s *Server) log(ctx context.Context, severity diag.Severity, urn, text string, status bool) {
	if s.Host == nil {
		return
	}
	send := s.Host.LogStatus
	if !status {
		// The engine may ask about one resource several times in a deployment.
		if _, repeated := s.logged.LoadOrStore(urn+text, true); repeated {
			return
		}
		send = s.Host.Log
	}
	// A message that cannot be shown is no reason to stop a change half way.
	_ = send(context.WithoutCancel(ctx), severity, resource.URN(urn), text)
}

// GetPluginInfo reports the version.
func (s *Server) GetPluginInfo(context.Context, *emptypb.Empty) (*pulumirpc.PluginInfo, error) {
	return &pulumirpc.PluginInfo{Version: version.Version}, nil
}

// GetSchema returns the schema.
func (s *Server) GetSchema(context.Context, *pulumirpc.GetSchemaRequest) (*pulumirpc.GetSchemaResponse, error) {
	schema, err := s.Schema()
	return &pulumirpc.GetSchemaResponse{Schema: string(schema)}, err
}

// Attach connects to an engine that did not start this process, as when debugging.
func (s *Server) Attach(_ context.Context, req *pulumirpc.PluginAttach) (*emptypb.Empty, error) {
	host, err := sdk.NewHostClient(req.GetAddress())
	s.Host = host
	return &emptypb.Empty{}, err
}

// DiffConfig never asks for a replacement, which would replace every resource of the provider.
func (s *Server) DiffConfig(context.Context, *pulumirpc.DiffRequest) (*pulumirpc.DiffResponse, error) {
	return &pulumirpc.DiffResponse{Changes: pulumirpc.DiffResponse_DIFF_UNKNOWN}, nil
}

// Configure says what the plugin supports.
func (s *Server) Configure(context.Context, *pulumirpc.ConfigureRequest) (*pulumirpc.ConfigureResponse, error) {
	return &pulumirpc.ConfigureResponse{AcceptSecrets: true, AcceptOutputs: true, SupportsPreview: true}, nil
}

// Cancel stops all waits. A step that is under way ends with an error and can be run again.
func (s *Server) Cancel(context.Context, *emptypb.Empty) (*emptypb.Empty, error) {
	s.lifetime()
	s.stop()
	return &emptypb.Empty{}, nil
}

// Check validates a new resource.
func (s *Server) Check(ctx context.Context, req *pulumirpc.CheckRequest) (*pulumirpc.CheckResponse, error) {
	return serve(ctx, s, req.GetUrn(), func(ctx context.Context, h Handler) (*pulumirpc.CheckResponse, error) {
		return h.check(ctx, s, req)
	})
}

// Diff validates a change and describes it.
func (s *Server) Diff(ctx context.Context, req *pulumirpc.DiffRequest) (*pulumirpc.DiffResponse, error) {
	return serve(ctx, s, req.GetUrn(), func(ctx context.Context, h Handler) (*pulumirpc.DiffResponse, error) {
		return h.diff(ctx, s, req)
	})
}

// Create gives the resource an ID and applies it as an update without old state.
func (s *Server) Create(ctx context.Context, req *pulumirpc.CreateRequest) (*pulumirpc.CreateResponse, error) {
	var id string
	if !req.GetPreview() {
		id = strings.ToLower(rand.Text()[:12])
	}
	response, err := s.Update(ctx, &pulumirpc.UpdateRequest{Id: id, Urn: req.GetUrn(), News: req.GetProperties(), Preview: req.GetPreview()})
	return &pulumirpc.CreateResponse{Id: id, Properties: response.GetProperties()}, err
}

// Update applies a change.
func (s *Server) Update(ctx context.Context, req *pulumirpc.UpdateRequest) (*pulumirpc.UpdateResponse, error) {
	return serve(ctx, s, req.GetUrn(), func(ctx context.Context, h Handler) (*pulumirpc.UpdateResponse, error) {
		return h.apply(ctx, s, req)
	})
}

// Read refreshes a resource.
func (s *Server) Read(ctx context.Context, req *pulumirpc.ReadRequest) (*pulumirpc.ReadResponse, error) {
	return serve(ctx, s, req.GetUrn(), func(ctx context.Context, h Handler) (*pulumirpc.ReadResponse, error) {
		return h.read(ctx, s, req)
	})
}

// Delete removes a resource.
func (s *Server) Delete(ctx context.Context, req *pulumirpc.DeleteRequest) (*emptypb.Empty, error) {
	return serve(ctx, s, req.GetUrn(), func(ctx context.Context, h Handler) (*emptypb.Empty, error) {
		return &emptypb.Empty{}, h.remove(ctx, s, req)
	})
}

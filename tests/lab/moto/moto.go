// Package moto runs the moto emulator with the patches in this directory, and reads its state.
package moto

import (
	"bytes"
	"embed"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/kubetier/pulumi-kubetier/tests/lab/model"
)

// Address is where moto listens, on a loopback that only the lab's daemon shares.
const Address = "127.0.0.1:7001"

//go:embed *.py
var source embed.FS

// Start starts moto from a copy of the launcher in dir. Calls wait in the socket's queue while Python loads.
func Start(tools, dir string) (*exec.Cmd, error) {
	if err := os.CopyFS(dir, source); err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp4", Address)
	if err != nil {
		return nil, err
	}
	defer func() { _ = listener.Close() }()
	socket, err := listener.(*net.TCPListener).File()
	if err != nil {
		return nil, err
	}
	defer func() { _ = socket.Close() }()
	cmd := exec.Command(filepath.Join(tools, "conda", "bin", "python"), "-s", filepath.Join(dir, "server.py"))
	cmd.Env = []string{"MOTO_EC2_LOAD_DEFAULT_AMIS=false", "MOTO_ACCOUNT_ID=" + model.Account, "AWS_EC2_METADATA_DISABLED=true"}
	cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = os.Stdout, os.Stderr, []*os.File{socket}
	return cmd, cmd.Start()
}

// Snapshot reads the account.
func Snapshot() (*model.Cloud, error) {
	cloud := &model.Cloud{}
	return cloud, call("snapshot", nil, cloud)
}

// Leftovers describes every resource that a new account would not have.
func Leftovers() (resources []string, err error) {
	err = call("leftovers", nil, &resources)
	return resources, err
}

// RegisterImage adds an AMI to every region.
func RegisterImage(image model.Image) (id string, err error) {
	err = call("image", image, &id)
	return id, err
}

func call(name string, args, result any) error {
	body, err := json.Marshal(args)
	if err != nil {
		return err
	}
	response, err := http.Post("http://"+Address+"/_lab/"+name, "application/json", bytes.NewReader(body))
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		text, _ := io.ReadAll(response.Body)
		return fmt.Errorf("moto: %s: %s", name, text)
	}
	return json.NewDecoder(response.Body).Decode(result)
}

// This is the small agent that tests/stub runs under the real stub. It takes orders as lines of text on a Unix socket in
// its working directory, and answers each with its build and its last failure.
package main

import (
	"bufio"
	"bytes"
	"fmt"
	"log"
	"net"
	"os"
	"strings"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/agent/update"
)

func main() {
	if os.Args[1] != "serve" {
		log.Fatal(os.Args)
	}
	_ = os.Remove("socket")
	listener, err := net.Listen("unix", "socket")
	check(err)
	for {
		conn, err := listener.Accept()
		check(err)
		line, _ := bufio.NewReader(conn).ReadString('\n')
		switch order := strings.Fields(line + " nothing"); order[0] {
		case "confirm":
			check(update.Confirm())
		case "install":
			program, err := os.ReadFile(order[2])
			check(err)
			if err = update.Install(order[1], bytes.NewReader(program)); err == nil {
				return
			}
			fmt.Fprintln(conn, err)
		}
		fmt.Fprintln(conn, update.Build(), update.Failure())
		check(conn.Close())
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

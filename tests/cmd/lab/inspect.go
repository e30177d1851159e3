package main

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/kubetier/pulumi-kubetier/tests/lab"
	"github.com/kubetier/pulumi-kubetier/tests/lab/control"
	"github.com/kubetier/pulumi-kubetier/tests/lab/model"
)

// find turns an instance ID or a Name tag into an ID.
func find(l *lab.Lab, name string) (string, error) {
	machines, err := l.Machines()
	if err != nil {
		return "", err
	}
	var ids []string
	for _, m := range machines {
		if m.ID == name || m.Tags["Name"] == name && m.State != "terminated" {
			ids = append(ids, m.ID)
		}
	}
	if len(ids) != 1 {
		return "", fmt.Errorf("%d machines are called %q: pick an ID from `bin/lab machines`", len(ids), name)
	}
	return ids[0], nil
}

func printTable(rows [][]string) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		if _, err := fmt.Fprintln(table, strings.Join(row, "\t")); err != nil {
			return err
		}
	}
	return table.Flush()
}

func printMachines(l *lab.Lab) error {
	machines, err := l.Machines()
	if err != nil {
		return err
	}
	rows := [][]string{{"ID", "NAME", "STATE", "POWER", "ZONE", "PRIVATE", "PUBLIC"}}
	for _, m := range machines {
		rows = append(rows, []string{m.ID, cmp.Or(m.Tags["Name"], "-"), m.State, m.Power, m.Zone, m.PrivateIP, cmp.Or(m.PublicIP, "-")})
	}
	return printTable(rows)
}

func printCalls(l *lab.Lab) error {
	var calls []model.Call
	if err := l.Call("Calls", control.None{}, &calls); err != nil {
		return err
	}
	rows := [][]string{{"ROLE", "ACTION", "RESOURCE", "DENIED", "COUNT"}}
	for _, c := range calls {
		rows = append(rows, []string{c.Role, c.Action, c.Resource, fmt.Sprint(c.Denied), fmt.Sprint(c.Count)})
	}
	return printTable(rows)
}

func printLeftovers(l *lab.Lab) error {
	var resources []string
	err := l.Call("Leftovers", control.None{}, &resources)
	for _, resource := range resources {
		fmt.Println(resource)
	}
	return err
}

func printLogs(l *lab.Lab, names []string) error {
	if len(names) == 0 {
		text, err := os.ReadFile(l.LogPath())
		fmt.Print(string(text))
		return err
	}
	id, err := find(l, names[0])
	if err != nil {
		return err
	}
	text, err := l.Logs(id)
	fmt.Print(text)
	return err
}

func shell(l *lab.Lab, name string, args []string) error {
	id, err := find(l, name)
	if err != nil {
		return err
	}
	if len(args) == 0 {
		args = []string{"bash"}
	}
	return attached(exec.Command(args[0], args[1:]...), func(cmd *exec.Cmd) error { return l.EnterMachine(id, cmd) })
}

func isAction(action control.Action) bool {
	return slices.Contains([]control.Action{control.PowerOff, control.PowerOn, control.Reboot, control.Freeze, control.Thaw}, action)
}

func act(l *lab.Lab, action control.Action, name string) error {
	id, err := find(l, name)
	if err != nil {
		return err
	}
	return l.Call("Act", control.Act{ID: id, Action: action}, nil)
}

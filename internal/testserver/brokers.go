package testserver

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// serversAccount names the user and group that servers run as.
func serversAccount(t testing.TB) (name, group string) {
	t.Helper()
	account, err := user.Current()
	if os.Geteuid() == 0 {
		account, err = user.Lookup("nobody")
	}
	Must(t, err)
	primary, err := user.LookupGroupId(account.Gid)
	Must(t, err)
	return account.Username, primary.Name
}

// RabbitMQ starts RabbitMQ 4, from the folder that RABBITMQ_BIN names or from PATH, and returns its port.
// It has the login guest:guest, durable queues named q0, q1 and so on, and takes messages of up to 1 MiB.
func RabbitMQ(t testing.TB, queues int) (port string) {
	t.Helper()
	program := Program(t, "rabbitmq-server", "micromamba create -p DIR -c conda-forge rabbitmq-server, and set RABBITMQ_BIN=DIR/bin", os.Getenv("RABBITMQ_BIN"))
	home, port, mapperPort := Folder(t), FreePort(t), FreePort(t)
	type object = map[string]any
	var declared []object
	for i := range queues {
		declared = append(declared, object{"name": "q" + strconv.Itoa(i), "vhost": "/", "durable": true, "auto_delete": false, "arguments": object{}})
	}
	definitions, err := json.Marshal(object{
		"vhosts": []object{{"name": "/"}}, "users": []object{{"name": "guest", "password": "guest", "tags": []string{}}}, "queues": declared,
		"permissions": []object{{"user": "guest", "vhost": "/", "configure": ".*", "read": ".*", "write": ".*"}},
	})
	Must(t, err)
	config := WriteFile(t, home, "rabbitmq.conf", fmt.Sprintf(
		"listeners.tcp.1=127.0.0.1:%s\ndistribution.listener.interface=127.0.0.1\nmax_message_size=1048576\nload_definitions=%s\n",
		port, WriteFile(t, home, "definitions.json", string(definitions))))
	mapper := Command(home, Program(t, "epmd", "it comes with Erlang", filepath.Dir(program)), "-address", "127.0.0.1", "-port", mapperPort)
	Serve(t, mapper, mapperPort, nil)
	server := Command(home, program)
	server.Env = []string{
		"PATH=" + filepath.Dir(program) + ":" + os.Getenv("PATH"), "HOME=" + home, "LANG=C.UTF-8", "ERL_EPMD_PORT=" + mapperPort, "ERL_EPMD_ADDRESS=127.0.0.1",
		"RABBITMQ_NODENAME=test@localhost", "RABBITMQ_DIST_PORT=" + FreePort(t), "RABBITMQ_CONFIG_FILE=" + config, "RABBITMQ_MNESIA_BASE=" + home + "/data",
		"RABBITMQ_LOG_BASE=" + home, "RABBITMQ_ENABLED_PLUGINS_FILE=" + home + "/plugins", "RABBITMQ_ALLOW_INPUT=true",
		"RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=-noinput +S 1 +sbwt none +sbwtdcpu none +sbwtdio none -kernel inet_dist_use_interface {127,0,0,1}",
	}
	Serve(t, server, port, nil)
	return port
}

//go:embed servicebus.js
var serviceBusScript string

// BusKey is the key named "test" of the stand-in for Service Bus, and BusToken the Entra ID token that it takes.
const BusKey, BusToken = "c3RhbmQtaW4ta2V5Kys=", "entra-token"

// ServiceBus starts a stand-in for Azure Service Bus, which servicebus.js describes, and returns its port. It speaks TLS.
func ServiceBus(t testing.TB, certificate Certificate) (port string) {
	t.Helper()
	const install = "npm install --global --ignore-scripts rhea@3.0.5"
	modules := os.Getenv("NODE_PATH")
	if modules == "" {
		output, err := exec.CommandContext(t.Context(), Program(t, "npm", install), "root", "--global").Output()
		Must(t, err)
		modules = strings.TrimSpace(string(output))
	}
	library := Program(t, "rhea", install, filepath.SplitList(modules)...)
	home, port := Folder(t), FreePort(t)
	script := WriteFile(t, home, "servicebus.js", serviceBusScript)
	server := Command(home, Program(t, "node", install), script, library, port, certificate.File, certificate.KeyFile, BusKey, BusToken)
	keepAccount(server) // the library may lie in a folder that is closed to others
	Serve(t, server, port, nil)
	return port
}

package ftpd_test

import (
	"net/textproto"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"trestle/internal/demo/ftpd"
	"trestle/internal/testserver"
)

// Transfers are tested by the conformance suite of the files adapter.
func TestOnlyTheAccountGetsInAndOnlyToItsFolder(t *testing.T) {
	outside := t.TempDir()
	testserver.WriteFile(t, outside, "secret", "x")
	testserver.Must(t, os.Mkdir(filepath.Join(outside, "served"), 0o700))
	server, err := ftpd.Start(t.Context(), filepath.Join(outside, "served"), "me", "word")
	testserver.Must(t, err)
	defer func() { testserver.Must(t, server.Close()) }()
	_, address, _ := strings.Cut(server.URL(), "@")
	client, err := textproto.Dial("tcp", address)
	testserver.Must(t, err)
	defer client.Close()
	_, err = client.ReadLine()
	testserver.Must(t, err)
	for _, step := range [][2]string{
		{"PASV", "530"}, {"USER me", "331"}, {"PASS wrong", "530"}, {"MKD a", "530"}, {"PASS word", "230"}, {"CDUP", "250"}, {"PWD", `257 "/"`},
		{"SIZE ../secret", "550"}, {"DELE /../secret", "550"}, {"PORT 127,0,0,1,0,1", "502"}, {"PASV", "227 Passive (127,0,0,1,"},
	} {
		testserver.Must(t, client.PrintfLine("%s", step[0]))
		if reply, err := client.ReadLine(); err != nil || !strings.HasPrefix(reply, step[1]) {
			t.Errorf("%s: %s, %v", step[0], reply, err)
		}
	}
}

// Package e2e tests Trestle as its users meet it: through the built binary.
package e2e

import (
	"bytes"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	_ "modernc.org/sqlite"

	"trestle/internal/testserver"
)

var scratch string

func TestMain(m *testing.M) {
	var err error
	if scratch, err = os.MkdirTemp("", "trestle-e2e-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(scratch)
	m.Run()
}

var binary = sync.OnceValues(func() (string, error) {
	// Looking at the sources tells `go test` that a cached result ends when one of them changes.
	for _, folder := range []string{"../cmd", "../internal", "../examples"} {
		_ = filepath.WalkDir(folder, func(path string, _ fs.DirEntry, _ error) error {
			_, err := os.Stat(path)
			return err
		})
	}
	path := filepath.Join(scratch, "trestle.exe")
	args := []string{"build", "-o", path}
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args = append(args, "-race")
	}
	if output, err := exec.Command("go", append(args, "../cmd/trestle")...).CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w: %s", err, output)
	}
	return path, nil
})

// site is an application's folder.
type site struct {
	*testing.T
	dir string
	env []string
}

// newSite makes a folder with a trestle.yaml, unless that is "".
func newSite(t *testing.T, yaml string) *site {
	t.Helper()
	s := &site{T: t, dir: t.TempDir(), env: []string{"GORACE=halt_on_error=1 atexit_sleep_ms=0"}}
	if yaml != "" {
		s.write("trestle.yaml", yaml)
	}
	return s
}

// fromTemplate makes a folder with `trestle init`.
func fromTemplate(t *testing.T, template string) *site {
	t.Helper()
	s := newSite(t, "")
	s.run(0, "init", template)
	return s
}

// write makes a file that is old enough to have settled.
func (s *site) write(name, content string) {
	s.Helper()
	path, draft, old := filepath.Join(s.dir, name), filepath.Join(s.dir, ".draft"), time.Now().Add(-time.Hour)
	testserver.Must(s, errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(draft, []byte(content), 0o666),
		os.Chtimes(draft, old, old), os.Rename(draft, path)))
}

// read returns a file's content, or "" if there is none.
func (s *site) read(name string) string {
	data, _ := os.ReadFile(filepath.Join(s.dir, name))
	return string(data)
}

// edit replaces the first occurrence of some text in a file.
func (s *site) edit(name, old, replacement string) {
	s.Helper()
	contains(s.T, s.read(name), old)
	s.write(name, strings.Replace(s.read(name), old, replacement, 1))
}

// files returns the contents of the files in a folder, by name.
func (s *site) files(folder string) map[string]string {
	found := map[string]string{}
	entries, _ := os.ReadDir(filepath.Join(s.dir, folder))
	for _, entry := range entries {
		if !entry.IsDir() {
			found[entry.Name()] = s.read(filepath.Join(folder, entry.Name()))
		}
	}
	return found
}

// database opens NAME.db in the folder.
func (s *site) database(name string) *testserver.Database {
	s.Helper()
	db, err := sql.Open("sqlite", filepath.Join(s.dir, name+".db")+"?_pragma=busy_timeout(20000)&_pragma=journal_mode(wal)")
	testserver.Must(s, err)
	s.Cleanup(func() { db.Close() })
	return &testserver.Database{DB: db}
}

func (s *site) command(args ...string) *exec.Cmd {
	s.Helper()
	path, err := binary()
	testserver.Must(s, err)
	command := exec.CommandContext(s.Context(), path, args...)
	command.Dir, command.Env = s.dir, append(os.Environ(), s.env...)
	return command
}

// run runs a command that must end with an exit code, and returns its standard output and error.
func (s *site) run(code int, args ...string) (stdout, stderr string) {
	s.Helper()
	var out, errs bytes.Buffer
	command := s.command(args...)
	command.Stdout, command.Stderr = &out, &errs
	if err := command.Run(); command.ProcessState.ExitCode() != code {
		s.Fatalf("trestle %s: %v, want exit code %d\n%s", strings.Join(args, " "), err, code, &errs)
	}
	return out.String(), errs.String()
}

// record is a line of any command's --json output.
type record struct {
	ID, Kind, Name, State, Port, Error, Session, Body string
	Waiting, Suspended                                int
	Properties                                        map[string]any
	Trail                                             []struct{ Stage, Port, Detail string }
	Notes                                             []any
}

func (s *site) records(args ...string) (all []record) {
	s.Helper()
	out, _ := s.run(0, append(args, "--json")...)
	for line := range strings.Lines(out) {
		var r record
		testserver.Must(s, json.Unmarshal([]byte(line), &r))
		all = append(all, r)
	}
	return all
}

func (s *site) suspended() []record {
	s.Helper()
	return s.records("messages", "--state", "suspended")
}

// server is a running `trestle run`.
type server struct {
	*site
	process *exec.Cmd
	url     string // of the listener
	console string
}

// serve starts the server, which is killed when the test ends. Its log is the file server.log.
func (s *site) serve(args ...string) *server {
	s.Helper()
	listen, console := "127.0.0.1:"+testserver.FreePort(s), "127.0.0.1:"+testserver.FreePort(s)
	running := &server{s, s.command(append([]string{"run", "--listen", listen, "--console", console}, args...)...), "http://" + listen, "http://" + console}
	log, err := os.OpenFile(filepath.Join(s.dir, "server.log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o666)
	testserver.Must(s, err)
	defer log.Close()
	running.process.Stderr = log
	testserver.Must(s, running.process.Start())
	s.Cleanup(running.kill)
	s.await("the server to listen", func() bool {
		conn, err := net.Dial("tcp", console)
		return err == nil && conn.Close() == nil
	})
	return running
}

func (s *server) kill() {
	_ = s.process.Process.Kill() // it may have ended already
	_ = s.process.Wait()
	if log := s.read("server.log"); strings.Contains(log, "DATA RACE") || strings.Contains(log, "panic:") {
		s.Error(log)
	}
}

// call sends a request to the listener. Headers are names and values in turn.
func (s *server) call(method, path, body string, headers ...string) (status int, answer string, header http.Header) {
	s.Helper()
	request, err := http.NewRequestWithContext(s.Context(), method, s.url+path, strings.NewReader(body))
	testserver.Must(s, err)
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	response, err := http.DefaultClient.Do(request)
	testserver.Must(s, err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	testserver.Must(s, err)
	return response.StatusCode, string(data), response.Header
}

// post sends a request that must get a status, and returns the answer.
func (s *server) post(want int, path, body string, headers ...string) string {
	s.Helper()
	status, answer, _ := s.call(http.MethodPost, path, body, headers...)
	if status != want {
		s.Fatalf("POST %s: %d %s, want %d", path, status, answer, want)
	}
	return answer
}

// await waits for something that another process does.
func (s *site) await(what string, happened func() bool) {
	s.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !happened(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatalf("gave up waiting for %s\n%s", what, s.read("server.log"))
		}
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got  %.2000s\nwant %.2000s", fmt.Sprintf("%#v", got), fmt.Sprintf("%#v", want))
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is missing from: %.2000s", part, text)
		}
	}
}

func (s *site) remove(name string) {
	s.Helper()
	testserver.Must(s, os.RemoveAll(filepath.Join(s.dir, name)))
}

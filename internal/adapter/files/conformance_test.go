package files_test

import (
	"fmt"
	"io"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"trestle/internal/adapter/adaptertest"
	"trestle/internal/adapter/files"
	"trestle/internal/adapter/files/vfs"
	"trestle/internal/demo/ftpd"
	"trestle/internal/message"
	"trestle/internal/testserver"
)

var (
	must    = testserver.Must
	equal   = adaptertest.Equal
	folders atomic.Int64
)

// place is a fresh folder behind a connection.
type place struct {
	t          *testing.T
	connection string
	folder     string
	fs         vfs.FS
}

func newPlace(t *testing.T, connection string) *place {
	p := &place{t: t, connection: connection, folder: fmt.Sprint("folder ", folders.Add(1))}
	c, err := files.Connection(p.setup(nil, "").Env(t).Connections, "c")
	must(t, err)
	p.fs, err = vfs.Open(c)
	must(t, err)
	p.put("first", "") // which makes the folder
	must(t, p.fs.Remove(t.Context(), p.folder+"/first"))
	return p
}

func (p *place) setup(kind any, entry string) adaptertest.Setup {
	return adaptertest.Setup{Dir: ".", Connections: "c: " + p.connection, Kind: kind, Entry: entry}
}

func (p *place) source(options string) adaptertest.Setup {
	if !strings.Contains(options, "settle") {
		options = "settle: 0s, " + options
	}
	return p.setup(&files.Source{}, fmt.Sprintf("{files: %q, connection: c, %s}", p.folder, options))
}

func (p *place) destination(name, options string) adaptertest.Setup {
	return p.setup(&files.Destination{}, fmt.Sprintf("{file: %q, connection: c, %s}", p.folder+"/"+name, options))
}

func (p *place) put(name, text string) {
	p.t.Helper()
	must(p.t, p.fs.Write(p.t.Context(), path.Join(p.folder, name), strings.NewReader(text), vfs.Put{Mode: vfs.Overwrite}))
}

func (p *place) read(name string) string {
	p.t.Helper()
	file, err := p.fs.Open(p.t.Context(), path.Join(p.folder, name), 0)
	must(p.t, err)
	data, err := io.ReadAll(file)
	must(p.t, err)
	must(p.t, file.Close())
	return string(data)
}

func (p *place) names() (names []string) {
	p.t.Helper()
	entries, err := p.fs.List(p.t.Context(), p.folder)
	must(p.t, err)
	for _, entry := range entries {
		if entry.Kind != vfs.Folder {
			names = append(names, entry.Name)
		}
	}
	slices.Sort(names)
	return names
}

func (p *place) lines() (lines []string) {
	for _, name := range p.names() {
		lines = append(lines, strings.Fields(p.read(name))...)
	}
	return lines
}

func demoServer(t *testing.T, folder string) string {
	server, err := ftpd.Start(t.Context(), folder, "demo", "demo-password")
	must(t, err)
	t.Cleanup(func() { must(t, server.Close()) })
	return server.URL()
}

var (
	servers testserver.Shared
	azurite = testserver.Once(&servers, func(t testing.TB) *testserver.BlobServer { return testserver.Azurite(t, nil) })
	openSSH = testserver.Once(&servers, func(t testing.TB) *testserver.FileServer { return testserver.SFTP(t, "MaxStartups 100") })
)

func TestMain(m *testing.M) {
	defer servers.Stop()
	m.Run()
}

func onEveryBackEnd(t *testing.T, test func(t *testing.T, connection string)) {
	for name, start := range map[string]func(t *testing.T) string{
		"local":           func(t *testing.T) string { return "file:" + filepath.ToSlash(t.TempDir()) },
		"demo FTP":        func(t *testing.T) string { return demoServer(t, t.TempDir()) },
		"vsftpd":          func(t *testing.T) string { return testserver.FTP(t, "force_dot_files=YES").Connection },
		"vsftpd with TLS": func(t *testing.T) string { return testserver.FTPS(t, "force_dot_files=YES").Connection },
		"OpenSSH":         func(t *testing.T) string { return openSSH(t).Connection },
		"Azurite":         func(t *testing.T) string { return azurite(t).Connection },
		"S3":              func(t *testing.T) string { return testserver.S3(t).Connection },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, start(t))
		})
	}
}

// variants leaves out all but the first two where every restart costs a handshake.
func variants(connection string, options ...string) []string {
	if strings.Contains(connection, "ftps:") || strings.Contains(connection, "sftp:") || strings.Contains(connection, "azblob:") {
		return options[:2]
	}
	return options
}

func TestSourcesConform(t *testing.T) {
	t.Parallel()
	onEveryBackEnd(t, func(t *testing.T, connection string) {
		for _, options := range variants(connection, "claim: true", "after: leave", "claim: false", "archive: archive") {
			t.Run(options, func(t *testing.T) {
				t.Parallel()
				adaptertest.Source(t, func(t *testing.T) adaptertest.SourceRig {
					p := newPlace(t, connection)
					rig := adaptertest.SourceRig{Setup: p.source(options), Add: p.put}
					if options != "after: leave" {
						rig.Waiting = func() int { return len(p.names()) }
					}
					return rig
				})
			})
		}
	})
}

func named(name, body string) *message.Message { return adaptertest.Message(body, "Name", name) }

func TestDestinationsConform(t *testing.T) {
	t.Parallel()
	onEveryBackEnd(t, func(t *testing.T, connection string) {
		for _, options := range variants(connection, "mode: create", "mode: append", "mode: overwrite", "rename: false") {
			t.Run(options, func(t *testing.T) {
				t.Parallel()
				adaptertest.Destination(t, func(t *testing.T) adaptertest.DestinationRig {
					p := newPlace(t, connection)
					rig := adaptertest.DestinationRig{Setup: p.destination("{{ Name }}", options), Arrived: p.lines, InOrder: true}
					rig.Message = func(text string) *message.Message { return named(text, text) }
					rig.Bad = func() *message.Message { return named("../out", "bad") }
					switch options {
					case "mode: append":
						rig.Message = func(text string) *message.Message { return named("all", text+"\n") }
					case "mode: create", "rename: false":
						p.put("taken", "")
						rig.Bad = func() *message.Message { return named("taken", "bad") }
					}
					return rig
				})
			})
		}
	})
}

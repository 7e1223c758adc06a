package app

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"sync"

	"trestle/internal/engine"
	"trestle/internal/setting"
)

// pinnedFile holds, inside a snapshot, the part of the document that stored work is pinned to.
const pinnedFile = ".pinned.json"

// recorder is a folder that remembers the files read from it.
type recorder struct {
	fs.FS
	mu   sync.Mutex
	read map[string][]byte
}

func newRecorder(folder fs.FS) *recorder { return &recorder{FS: folder, read: map[string][]byte{}} }

func (r *recorder) ReadDir(name string) ([]fs.DirEntry, error) { return fs.ReadDir(r.FS, name) }
func (r *recorder) Stat(name string) (fs.FileInfo, error)      { return fs.Stat(r.FS, name) }

func (r *recorder) ReadFile(name string) ([]byte, error) {
	data, err := fs.ReadFile(r.FS, name)
	if err == nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.read[name] = bytes.Clone(data)
	}
	return data, err
}

func (r *recorder) Open(name string) (fs.File, error) {
	_, _ = r.ReadFile(name) // a folder is not recorded, and Open reports a missing file
	return r.FS.Open(name)
}

// snapshot returns a zip of the files read and the steps as written, with its hash. It holds no connection,
// location or destination and no variable's value, so no secret.
func (r *recorder) snapshot(written *setting.Node) (data []byte, hash string, err error) {
	pinned := &setting.Node{Shape: setting.Mapping}
	for _, section := range written.Items {
		if section.Key == "receive" || section.Key == "workflows" {
			pinned.Items = append(pinned.Items, withoutLocations(section))
		}
	}
	files := r.read
	r.read = map[string][]byte{}
	if files[pinnedFile], err = json.Marshal(pinned); err != nil {
		return nil, "", err
	}
	var buffer bytes.Buffer
	archive := zip.NewWriter(&buffer)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		file, err := archive.CreateHeader(&zip.FileHeader{Name: name})
		if err == nil {
			_, err = file.Write(files[name])
		}
		if err != nil {
			return nil, "", err
		}
	}
	err = archive.Close()
	sum := sha256.Sum256(buffer.Bytes())
	return buffer.Bytes(), hex.EncodeToString(sum[:12]), err
}

func withoutLocations(section *setting.Node) *setting.Node {
	kept := &setting.Node{Shape: section.Shape, Key: section.Key}
	for _, port := range section.Items {
		copied := *port
		copied.Items = slices.Clone(port.Items)
		for i, item := range copied.Items {
			if item.Key == "from" {
				copied.Items[i] = &setting.Node{Shape: setting.List, Key: item.Key}
			}
		}
		kept.Items = append(kept.Items, &copied)
	}
	return kept
}

// restore builds the steps of an earlier version, on today's connections and variables.
func (b *builder) restore(snapshot []byte) (*engine.Plan, error) {
	files, err := zip.NewReader(bytes.NewReader(snapshot), int64(len(snapshot)))
	if err != nil {
		return nil, err
	}
	var written setting.Node
	data, err := fs.ReadFile(files, pinnedFile)
	if err == nil {
		err = json.Unmarshal(data, &written)
	}
	if err != nil {
		return nil, err
	}
	earlier := &builder{Options: b.Options, restoring: true, files: files, app: &App{Dir: b.app.Dir, Plan: &engine.Plan{Queues: b.app.Plan.Queues}, connections: b.app.connections}}
	document, err := earlier.decode(&written)
	if err != nil {
		return nil, err
	}
	earlier.hideVariables()
	earlier.buildPorts(document)
	return earlier.app.Plan, errors.Join(earlier.problems...)
}

package app

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"trestle/internal/store"
)

// Token returns the generated token of a port, and makes it on first use. Only its owner can read the file.
func Token(dir, port string) (string, error) {
	folder := filepath.Join(dir, store.Folder, "tokens")
	file := filepath.Join(folder, port+".token")
	data, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		if err = createToken(folder, file); err == nil {
			data, err = os.ReadFile(file)
		}
	}
	token := strings.TrimSpace(string(data))
	if err == nil && token == "" {
		err = errors.New(file + " is empty: remove it to have a new token made")
	}
	return token, err
}

// createToken links the file into place whole, so that of two processes both get the first one's token.
func createToken(folder, file string) error {
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(folder, ".new")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.WriteString(rand.Text() + "\n")
	if err = errors.Join(err, draft.Sync(), draft.Close()); err == nil {
		err = os.Link(draft.Name(), file)
	}
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

package files

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"

	"trestle/internal/adapter"
	"trestle/internal/adapter/files/vfs"
)

// A claimed file is named NAME.OWNERTOKEN.trestle. The owner is the location's, and is kept as a receipt.
// The token is never used again, so a claimed file that has a receipt is stored, whatever it holds.
const (
	ownerKey    = "owner"
	claimEnding = ".trestle"
	idLength    = 10
)

func newID() string { return strings.ToLower(rand.Text()[:idLength]) }

func parseClaim(name string) (original, owner string, ok bool) {
	rest, ok := strings.CutSuffix(name, claimEnding)
	mark := path.Ext(rest)
	if !ok || len(mark) != 1+2*idLength {
		return "", "", false
	}
	return strings.TrimSuffix(rest, mark), mark[1 : 1+idLength], true
}

// receiptKey is text that any store accepts, whatever bytes the name has.
func receiptKey(name string) string { return "file:" + (&url.URL{Path: name}).EscapedPath() }

func receiptName(key string) (string, bool) {
	escaped, ok := strings.CutPrefix(key, "file:")
	name, err := url.PathUnescape(escaped)
	return name, ok && err == nil
}

// receipt says which content was stored from a name.
type receipt struct {
	hash    string
	touched int64
	version string
}

func (r receipt) String() string {
	return r.hash + " " + strconv.FormatInt(r.touched, 36) + " " + r.version
}

func parseReceipt(value string) (r receipt) {
	var touched string
	r.hash, value, _ = strings.Cut(value, " ")
	touched, r.version, _ = strings.Cut(value, " ")
	r.touched, _ = strconv.ParseInt(touched, 36, 64)
	return r
}

func (r *round) update(ctx context.Context, change adapter.Change) error {
	if len(change.Put)+len(change.End) == 0 {
		return nil
	}
	if err := r.in.Update(ctx, change); err != nil {
		return fmt.Errorf("updating the receipts: %w", err)
	}
	for _, put := range change.Put {
		r.receipts[put.Key] = put.Value
	}
	for _, key := range change.End {
		delete(r.receipts, key)
	}
	return nil
}

// end ends the receipts of removed files, once the removal is durable.
func (r *round) end(ctx context.Context, names []string) error {
	if err := flush(r.fs, nil, names); err != nil {
		return err
	}
	keys := make([]string, len(names))
	for i, name := range names {
		keys[i] = receiptKey(name)
	}
	return r.update(ctx, adapter.Change{End: keys})
}

// flush makes durable the content of some files, and the coming or going of some names.
func flush(files vfs.FS, written, names []string) error {
	flusher, ok := files.(vfs.Flusher)
	if !ok || len(written)+len(names) == 0 {
		return nil
	}
	return flusher.Flush(written, foldersOf(names))
}

func foldersOf(names []string) []string {
	var folders []string
	for _, name := range names {
		if folder := path.Dir(name); len(folders) == 0 || folders[len(folders)-1] != folder {
			folders = append(folders, folder)
		}
	}
	slices.Sort(folders)
	return slices.Compact(folders)
}

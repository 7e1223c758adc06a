package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"trestle/internal/adapter"
	"trestle/internal/adapter/files/vfs"
	"trestle/internal/fault"
)

const (
	deepestFolder = 32
	mostLeft      = 200 // reasons reported by one poll, besides faults
	// A claim that stays this long is taken to have lost its poller.
	abandonedAfter = 10 * time.Minute
)

// round is one poll.
type round struct {
	*poller
	in     adapter.Intake
	result adapter.Round

	found      []*file
	present    map[string]bool // the names of all files
	markers    map[string]*marker
	incomplete bool // a folder could not be listed, so a file's absence means nothing
	sightings  map[string]sighting
}

// file is one that the location wants.
type file struct {
	vfs.Entry
	path     string // as it is now
	original string // as its sender named it
	marker   *marker
	stored   bool

	arrival  *adapter.Arrival
	renewed  []adapter.Receipt // to replace its own, when it was touched but not changed
	archived string
}

type marker struct {
	path    string
	waiting int // files that still need it
}

func (f *file) claimed() bool { return f.path != f.original }

func (f *file) version() string { return strconv.FormatInt(f.Size, 10) + "-" + f.Version }

func (r *round) run(ctx context.Context) error {
	if err := r.scan(ctx); err != nil {
		return err
	}
	r.result.Wait = r.interval(len(r.found) == 0)
	if err := r.endVanished(ctx); err != nil {
		return err
	}
	slices.SortFunc(r.found, func(a, b *file) int {
		return cmp.Or(a.Modified.Compare(b.Modified), strings.Compare(a.original, b.original))
	})
	ready := slices.DeleteFunc(r.found, func(f *file) bool { return !r.ready(f) })
	r.seen = r.sightings
	for len(ready) > 0 {
		count := r.batchSize(ready)
		if err := r.take(ctx, ready[:count]); err != nil {
			return err
		}
		ready = ready[count:]
	}
	return nil
}

func (r *round) scan(ctx context.Context) error {
	r.present, r.sightings = map[string]bool{}, map[string]sighting{}
	if r.local != nil {
		r.watch.renew(r.c, r.local.Path(r.folder), r.changed)
	}
	err := r.list(ctx, r.folder, 0)
	if r.local != nil && errors.Is(err, fs.ErrNotExist) {
		r.incomplete = true
		if err = r.local.MakeFolder(r.folder); err == nil {
			r.watch.renew(r.c, r.local.Path(r.folder), r.changed)
			err = r.list(ctx, r.folder, 0)
		}
	}
	return err
}

func (r *round) list(ctx context.Context, folder string, depth int) error {
	entries, err := r.fs.List(ctx, folder)
	if err != nil {
		return err
	}
	r.noteMarkers(folder, entries)
	for _, entry := range entries {
		if entry.Name == "" || entry.Name == "." || entry.Name == ".." || strings.HasPrefix(entry.Name, temporaryStart) {
			continue
		}
		if entry.Unparsed && !r.warned {
			r.warned = true
			r.log.Warn("the server's listing has lines in an unknown form; asking about those files by name", "folder", r.Address(), "file", entry.Name)
		}
		switch name := path.Join(folder, entry.Name); {
		case strings.Contains(entry.Name, "/"):
			r.leave(entry.Name, "its name leads out of the folder", true)
		case entry.Kind != vfs.Folder:
			r.present[name] = true
			r.consider(name, entry)
		case !r.settings.Subfolders || name == r.archive || entry.Name[0] == '.':
		case depth == deepestFolder:
			r.leave(name, fmt.Sprintf("it lies more than %d folders deep", deepestFolder), true)
		default:
			if err := r.list(ctx, name, depth+1); err != nil {
				r.incomplete = true
				if err = r.passOver(ctx, name, err); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (r *round) isMarker(name string) bool {
	return r.settings.Marker != "" && strings.HasSuffix(strings.ToLower(name), strings.ToLower(r.settings.Marker))
}

func (r *round) noteMarkers(folder string, entries []vfs.Entry) {
	for _, entry := range entries {
		if r.isMarker(entry.Name) {
			if r.markers == nil {
				r.markers = map[string]*marker{}
			}
			name := path.Join(folder, entry.Name)
			r.markers[strings.ToLower(name)] = &marker{path: name}
		}
	}
}

// consider adds a file to those found, or says why not.
func (r *round) consider(name string, entry vfs.Entry) {
	f := &file{Entry: entry, path: name, original: name}
	if original, owner, ok := parseClaim(name); ok {
		if f.original = original; owner != r.receipts[ownerKey] {
			abandoned := time.Since(r.sight(f).since) > abandonedAfter
			r.leave(name, "another poller has claimed it; if that one is gone for good, give the file its name back", abandoned)
			return
		}
	} else if r.isMarker(name) {
		return
	} else if reason := r.unwanted(entry); reason != "" {
		r.leave(name, reason, false)
		return
	}
	if r.markers != nil {
		name, ending := strings.ToLower(f.original), strings.ToLower(r.settings.Marker)
		if f.marker = cmp.Or(r.markers[name+ending], r.markers[strings.TrimSuffix(name, path.Ext(name))+ending]); f.marker != nil {
			f.marker.waiting++
		}
	}
	r.found = append(r.found, f)
}

func (p *poller) unwanted(entry vfs.Entry) string {
	matched, meant := p.masks.match(entry.Name)
	switch excluded, _ := p.excluded.match(entry.Name); {
	case !matched:
		return "no mask matches it"
	case excluded:
		return "it is excluded"
	case !meant:
		return "it is hidden or unfinished, and no mask spells that out"
	case entry.Kind != vfs.File:
		return "it is not a plain file that can be read"
	}
	return ""
}

func (r *round) sight(f *file) sighting {
	version := f.version() + strconv.FormatInt(f.Touched, 36)
	seen := r.seen[f.path]
	if seen.version != version {
		seen = sighting{version: version, since: time.Now(), grew: seen.waiting}
	}
	seen.waiting = time.Since(seen.since) < r.settling(seen)
	r.sightings[f.path] = seen
	return seen
}

// ready tells whether there is something to do for a file now.
func (r *round) ready(f *file) bool {
	seen := r.sight(f)
	value, receipted := r.receipts[receiptKey(f.path)]
	known := parseReceipt(value)
	f.stored = receipted && (f.claimed() || seen.stored)
	switch {
	case r.leaves() && !f.claimed() && (f.stored || known.version == f.version() && known.touched == f.Touched):
		return false
	case f.stored:
		return true
	case r.settings.Marker != "" && f.marker == nil && !f.claimed() && known.version == "":
		r.leave(f.path, "its marker file has not come", false)
	case f.Size == 0 && r.settings.Empty == "leave":
		r.leave(f.path, "it is empty", false)
	case seen.waiting:
		r.leave(f.path, "it has not settled", false)
		r.soon(r.settling(seen) - time.Since(seen.since))
	default:
		return true
	}
	return false
}

func (r *round) soon(wait time.Duration) {
	const grain = 20 * time.Millisecond // files seen together then settle together
	r.result.More, r.result.Wait = true, min(r.result.Wait, max(wait, 0)+grain)
}

func (r *round) leave(name, reason string, isFault bool) {
	if count := len(r.result.Left); count < mostLeft || isFault && count < 2*mostLeft {
		r.result.Left = append(r.result.Left, adapter.Left{Name: name, Reason: reason, Fault: isFault})
	}
}

// passOver reports what is wrong with one file, so that the poll can go on. It returns an error that concerns them all.
func (r *round) passOver(ctx context.Context, name string, err error) error {
	switch {
	case fault.Of(err).Waits() || ctx.Err() != nil:
		return err
	case errors.Is(err, vfs.ErrBusy):
		r.leave(name, err.Error(), false)
		r.result.Wait = min(r.result.Wait, time.Second/2) // closing a file is not announced
	case errors.Is(err, vfs.ErrChanged):
		r.leave(name, err.Error(), false)
		if seen, ok := r.seen[name]; ok {
			seen.since = time.Now()
			r.seen[name] = seen
		}
		r.result.Wait = min(r.result.Wait, max(r.settling(sighting{}), time.Second/10))
	case !errors.Is(err, fs.ErrNotExist):
		r.leave(name, err.Error(), true)
	}
	return nil
}

// endVanished ends the receipts of files that are gone, so that one sent again is new.
func (r *round) endVanished(ctx context.Context) error {
	// A share that is not mounted looks like an empty folder, and must not make us forget all that it held.
	if r.incomplete || r.leaves() && len(r.present) == 0 {
		return nil
	}
	var gone []string
	for key := range r.receipts {
		if name, ok := receiptName(key); ok && !r.present[name] {
			gone = append(gone, name)
		}
	}
	return r.end(ctx, gone)
}

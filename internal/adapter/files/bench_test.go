package files_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"trestle/internal/adapter/adaptertest"
	"trestle/internal/adapter/files"
	"trestle/internal/message"
)

// BenchmarkSmallFiles takes 5,000 files in and writes 5,000 out, with every flush but the store's.
func BenchmarkSmallFiles(b *testing.B) {
	for b.Loop() {
		b.StopTimer()
		dir := b.TempDir()
		l := adaptertest.NewLocation(b, adaptertest.Setup{Dir: dir, Kind: &files.Source{}, Entry: "{files: in, settle: 0s}"})
		port := adaptertest.NewPort(b, adaptertest.Setup{Dir: dir, Kind: &files.Destination{}, Entry: "file: out/%SourceFileName%.json"})
		l.Drain()
		for i := range 5000 {
			must(b, os.WriteFile(filepath.Join(dir, "in", fmt.Sprint("claim", i, ".csv")), make([]byte, 200), 0o600))
		}
		b.StartTimer()
		l.Drain()
		var messages []*message.Message
		for _, arrival := range l.Arrivals() {
			messages = append(messages, message.New(&message.Source{Body: message.BytesBody(arrival.Data), Properties: arrival.Properties}))
		}
		port.MustSend(messages...)
	}
}

// BenchmarkAppend appends lines of 200 bytes, 4,000 to an attempt.
func BenchmarkAppend(b *testing.B) {
	port := adaptertest.NewPort(b, adaptertest.Setup{Dir: b.TempDir(), Kind: &files.Destination{}, Entry: "{file: 'out/{{ Name }}.jsonl', mode: append}"})
	messages := make([]*message.Message, 4000)
	for i := range messages {
		messages[i] = named(fmt.Sprint(i/1000), strings.Repeat("x", 200))
	}
	for b.Loop() {
		_, err := port.Try(messages...)
		must(b, err)
	}
	b.ReportMetric(float64(b.N*len(messages))/b.Elapsed().Seconds(), "messages/s")
}

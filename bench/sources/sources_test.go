//go:build linux

// Package sources measures the binary on many idle folders, a large table and a large file. Run it from the repository's root with:
//
//	go test ./bench/sources -bench . -benchtime 1x
//
// A figure that misses its target fails the benchmark.
package sources

import (
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"trestle/bench/measure"
	"trestle/internal/testserver"
)

var (
	folders  = flag.Int("folders", 5000, "folders in the table")
	rows     = flag.Int("rows", 1_000_000, "rows to poll")
	fileSize = flag.Int64("bytes", 5e9, "size of the large file")
	must     = testserver.Must
)

func BenchmarkIdleFolders(b *testing.B) {
	db := testserver.SQLite(b)
	db.Exec(b, "create table partners (name text, files text, mask text, Customer int)", fmt.Sprintf(
		"with recursive n(i) as (select 1 union all select i + 1 from n where i < %d) insert into partners select i, 'in/' || i, '*.txt', i from n", *folders))
	dir, server := measure.Application(b, `
connections: {config: "`+db.URL+`"}
receive: {orders: {from: {table: select * from partners, connection: config, refresh: 2s}}}
send: {out: {filter: Customer > 0, to: {file: "out/%SourceFileName%"}}}
`, "run", "--listen", "127.0.0.1:"+testserver.FreePort(b), "--console", "127.0.0.1:"+testserver.FreePort(b))
	must(b, server.Start())
	b.Cleanup(func() { _ = server.Wait() }) // the context has ended it
	for i := range *folders {
		measure.Await(b, filepath.Join(dir, "in", fmt.Sprint(i+1)))
	}
	const idle = 30 * time.Second
	time.Sleep(3 * time.Second)
	before, _ := measure.Usage(server.Process)
	time.Sleep(idle)
	after, _ := measure.Usage(server.Process)
	var slowest time.Duration
	for i := range 10 {
		name, begun := fmt.Sprint(i, ".txt"), time.Now()
		must(b, os.WriteFile(filepath.Join(dir, "in", fmt.Sprint(1+rand.IntN(*folders)), name), []byte("order"), 0o600))
		measure.Await(b, filepath.Join(dir, "out", name))
		slowest = max(slowest, time.Since(begun))
	}
	_, peak := measure.Usage(server.Process)
	share := 100 * (after - before).Seconds() / idle.Seconds()
	measure.Report(b, share, "%core", share < 5)
	measure.Report(b, peak, "MiB", peak < 150)
	measure.Report(b, slowest.Seconds(), "s/file", slowest < 3*time.Second)
}

// BenchmarkDrain polls PostgreSQL into a file of JSON lines, beside the same statement in a bare loop.
func BenchmarkDrain(b *testing.B) {
	server := testserver.Postgres(b, "fsync=on")
	for _, limit := range []int{100, 1000, 10000} {
		b.Run(fmt.Sprint("limit ", limit), func(b *testing.B) {
			statement := fmt.Sprintf("update staff set polled = 1 where id in (select id from staff where polled is null order by id limit %d) returning name, id, salary", limit)
			fill := func() *testserver.Database {
				db := server.Database(b)
				db.Exec(b, "create table staff (name varchar(50), id int primary key, salary decimal(18, 2), polled int)",
					fmt.Sprintf("insert into staff select 'Name ' || n, n, n + 0.25 from generate_series(1, %d) n", *rows),
					"create index on staff (id) where polled is null", "vacuum analyze staff", "checkpoint")
				return db
			}
			db, begun := fill(), time.Now()
			for len(db.Rows(b, statement)) > 0 {
			}
			bare := time.Since(begun)

			dir, command := measure.Application(b, `
connections: {hr: "`+fill().URL+`"}
receive:
  staff:
    from: {poll: "`+statement+`", connection: hr, root: "urn:example:staff#Staff", row: "urn:example:staff:member#Member"}
    steps: [{decode: xml}, validate]
send: {out: {filter: BTS.ReceivePortName == "staff", steps: [{encode: json}], to: {file: out/staff.jsonl, mode: append}}}
`, "run", "--once")
			must(b, os.CopyFS(filepath.Join(dir, "schemas"), os.DirFS("../../examples/staff/schemas")))
			took, peak := measure.RunToEnd(b, command)
			lines, err := os.ReadFile(filepath.Join(dir, "out/staff.jsonl"))
			if must(b, err); strings.Count(string(lines), "\n") != *rows {
				b.Fatalf("%d rows arrived", strings.Count(string(lines), "\n"))
			}
			b.ReportMetric(float64(*rows)/took.Seconds(), "rows/s")
			b.ReportMetric(peak, "MiB")
			measure.Report(b, bare.Seconds()/took.Seconds(), "x-bare", took < 3*bare)
		})
	}
}

func BenchmarkLargeFile(b *testing.B) {
	dir, command := measure.Application(b, `
receive: {in: {from: {files: in, settle: 0s}}}
send: {out: {filter: BTS.ReceivePortName == "in", to: {file: "out/%SourceFileName%"}}}
`, "run", "--once")
	must(b, os.Mkdir(filepath.Join(dir, "in"), 0o700))
	file, err := os.Create(filepath.Join(dir, "in/large"))
	must(b, err)
	sent, arrived := sha256.New(), sha256.New()
	_, err = io.CopyN(io.MultiWriter(file, sent), rand.NewChaCha8([32]byte{}), *fileSize) // which does not compress
	must(b, errors.Join(err, file.Sync(), file.Close()))

	took, peak := measure.RunToEnd(b, command)
	file, err = os.Open(filepath.Join(dir, "out/large"))
	must(b, err)
	_, err = io.Copy(arrived, file)
	if must(b, errors.Join(err, file.Close())); string(sent.Sum(nil)) != string(arrived.Sum(nil)) {
		b.Fatal("the file was changed")
	}
	b.ReportMetric(float64(*fileSize)/1e6/took.Seconds(), "MB/s")
	measure.Report(b, peak, "MiB", peak < 100)
}

//go:build unix

// Command parse compares `trestle parse` with encoding/csv and encoding/xml at turning claims into XML.
// Run it from the repository's root with: go run ./bench/parse
package main

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	_ "embed"
	"encoding/csv"
	"encoding/xml"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"
)

//go:embed Claim.xsd
var schema []byte

// target is how many times the peer's rate Trestle must reach.
const target = 1.5

func main() {
	count := flag.Int("claims", 500_000, "how many claims to make")
	passes := flag.Int("passes", 5, "passes of each program, of which the quickest counts")
	peer := flag.String("peer", "", "convert this file with the standard library, and end")
	flag.Parse()
	var err error
	if *peer != "" {
		err = convert(*peer)
	} else {
		err = compare(context.Background(), *count, *passes)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func compare(ctx context.Context, count, passes int) error {
	dir, err := os.MkdirTemp("", "trestle-bench-parse")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	claims, xsd, trestle := filepath.Join(dir, "claims.csv"), filepath.Join(dir, "Claim.xsd"), filepath.Join(dir, "trestle")
	build := exec.CommandContext(ctx, "go", "build", "-o", trestle, "./cmd/trestle")
	build.Stderr = os.Stderr
	self, err := os.Executable()
	if err := errors.Join(err, build.Run(), os.WriteFile(xsd, schema, 0o600), os.WriteFile(claims, makeClaims(count), 0o600)); err != nil {
		return err
	}
	ours, oursSum, err := quickest(ctx, passes, trestle, "parse", claims, "--schema", xsd, "--header", "names")
	if err != nil {
		return err
	}
	theirs, theirSum, err := quickest(ctx, passes, self, "-peer", claims)
	if err != nil {
		return err
	}
	if oursSum != theirSum {
		return errors.New("the two programs wrote different XML")
	}
	ratio := theirs.Seconds() / ours.Seconds()
	fmt.Printf("| Program | CPU seconds | Claims a CPU second |\n|---|---|---|\n")
	fmt.Printf("| trestle parse | %.2f | %.0f |\n", ours.Seconds(), float64(count)/ours.Seconds())
	fmt.Printf("| encoding/csv with encoding/xml | %.2f | %.0f |\n\nTrestle has %.1f times the rate.\n", theirs.Seconds(), float64(count)/theirs.Seconds(), ratio)
	if ratio < target {
		return fmt.Errorf("the target is %.1f times", target)
	}
	return nil
}

// quickest returns the least CPU time that a program takes, and a hash of what it prints.
func quickest(ctx context.Context, passes int, program string, args ...string) (best time.Duration, sum string, err error) {
	for pass := range passes {
		hash := sha256.New()
		cmd := exec.CommandContext(ctx, program, args...)
		cmd.Stdout, cmd.Stderr = hash, os.Stderr
		if err := cmd.Run(); err != nil {
			return 0, "", err
		}
		if took := cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime(); pass == 0 || took < best {
			best = took
		}
		sum = string(hash.Sum(nil))
	}
	return best, sum, nil
}

// makeClaims returns made-up claims. A fifth of the names need quotes, and some have accents.
func makeClaims(count int) []byte {
	random := rand.New(rand.NewPCG(1, 2)) //nolint:gosec // the same data each time
	pick := func(among ...string) string { return among[random.IntN(len(among))] }
	var out bytes.Buffer
	out.WriteString("ClaimId,MemberId,MemberName,Provider,ClaimType,ServiceDate,Amount,Diagnosis\r\n")
	for id := 1; id <= count; id++ {
		given, family := pick("Ada", "Bram", "Edith", "Farid", "Imani", "Jonas", "Priya", "José"), pick("Abbott", "Castell", "Dunmore", "Hale", "Okafor", "Kestrel", "Müller")
		name := given + " " + family
		if random.IntN(5) == 0 {
			name = strconv.Quote(family + ", " + given)
		}
		provider := pick("Alder", "Birch Hill", "Cedar Bay", "Elm Street") + " " + pick("Clinic", "Hospital", "Medical Group", "Family Practice")
		served := time.Date(2025, 1, 1+random.IntN(730), 0, 0, 0, 0, time.UTC)
		fmt.Fprintf(&out, "%d,M%08d,%s,%s,T%02d,%s,%d.%02d,%s%02d.%d\r\n", id, random.IntN(1e8), name, provider, 1+random.IntN(20),
			served.Format("20060102"), 5+random.IntN(9995), random.IntN(100), pick("E", "I", "J", "K"), random.IntN(100), random.IntN(10))
	}
	return out.Bytes()
}

type claims struct {
	XMLName xml.Name `xml:"urn:example:claims Claims"`
	Claim   struct {
		Space                                                           string `xml:"xmlns,attr"`
		ID                                                              string `xml:"ClaimId"`
		Member                                                          string `xml:"MemberId"`
		MemberName, Provider, ClaimType, ServiceDate, Amount, Diagnosis string
	}
}

// convert does the same job as a Go programmer would, with the standard library.
func convert(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	rows, out := csv.NewReader(bufio.NewReaderSize(file, 64<<10)), bufio.NewWriterSize(os.Stdout, 64<<10)
	rows.ReuseRecord = true
	encoder := xml.NewEncoder(struct{ io.Writer }{out}) // hides the buffer, which the encoder would flush for each claim
	var message claims
	_, err = rows.Read()
	for err == nil {
		var row []string
		if row, err = rows.Read(); err != nil {
			break
		}
		served, wrong := time.Parse("20060102", row[5])
		c := &message.Claim
		c.ID, c.Member, c.MemberName, c.Provider, c.ClaimType = row[0], row[1], row[2], row[3], row[4]
		c.ServiceDate, c.Amount, c.Diagnosis = served.Format(time.DateOnly), row[6], row[7]
		err = errors.Join(wrong, encoder.Encode(&message), out.WriteByte('\n'))
	}
	if !errors.Is(err, io.EOF) {
		return err
	}
	return out.Flush()
}

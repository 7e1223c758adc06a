//go:build unix

// Command maps compares the CPU time that Trestle, a warm Saxon-HE and xsltproc take to parse, transform and write.
// It needs Debian's libsaxonhe-java, default-jdk-headless and xsltproc. Run it with: go run ./bench/maps
package main

import (
	"context"
	"embed"
	"errors"
	"flag"
	"fmt"
	"os"

	"trestle/internal/xml/tree"
)

//go:embed *.xsl Saxon.java
var sources embed.FS

// The most CPU time that Trestle may use, as a share of each peer's.
const (
	shareOfSaxon    = 0.5
	shareOfXsltproc = 0.25
)

func main() {
	jar := flag.String("saxon", "/usr/share/java/Saxon-HE.jar", "the Saxon-HE jar")
	passes := flag.Int("passes", 8, "passes over each workload, of which the quickest counts; the first ones warm the JVM")
	flag.Parse()
	if err := run(context.Background(), *jar, *passes); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context, jar string, passes int) error {
	dir, err := os.MkdirTemp("", "trestle-bench-maps")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	workloads, err := makeWorkloads(dir)
	if err := errors.Join(err, os.CopyFS(dir, sources)); err != nil {
		return err
	}

	fmt.Println("| Map | Documents | Trestle, s | Saxon-HE, s | xsltproc, s | Share of Saxon's | Share of xsltproc's |")
	fmt.Println("|---|---|---|---|---|---|---|")
	var missed error
	for _, stylesheet := range []string{"reshape.xsl", "redact.xsl", "summarise.xsl"} {
		for _, w := range workloads {
			own, saxon, xsltproc, err := trial{w, dir, stylesheet}.measure(ctx, jar, passes)
			if err != nil {
				return err
			}
			fmt.Printf("| %s | %s | %.2f | %.2f | %.2f | %.2f | %.2f |\n", stylesheet, w.name, own, saxon, xsltproc, own/saxon, own/xsltproc)
			if own > saxon*shareOfSaxon || own > xsltproc*shareOfXsltproc {
				missed = errors.Join(missed, fmt.Errorf("%s misses its target on %s", stylesheet, w.name))
			}
		}
	}
	return missed
}

// measure returns each engine's seconds, having checked that they agree.
func (t trial) measure(ctx context.Context, jar string, passes int) (own, saxon, xsltproc float64, err error) {
	ours, ourErr := t.trestle(passes)
	java, javaErr := t.saxon(ctx, jar, passes)
	c, cErr := t.xsltproc(ctx)
	if err := errors.Join(ourErr, javaErr, cErr); err != nil {
		return 0, 0, 0, err
	}
	for name, peer := range map[string]outcome{"Saxon": java, "xsltproc": c} {
		if doc, err := tree.Parse(peer.result); err != nil || doc.String() != string(ours.result) {
			return 0, 0, 0, fmt.Errorf("%s gives another result than %s on %s", t.stylesheet, name, t.name)
		}
	}
	return ours.cpu.Seconds(), java.cpu.Seconds(), c.cpu.Seconds(), nil
}

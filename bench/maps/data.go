//go:build unix

package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
)

// workload is some documents, each to be mapped a number of times.
type workload struct {
	name    string
	files   []string
	repeats int
}

// makeWorkloads writes 1,000 small documents, to be mapped 100 times each, and one of 30 MB.
func makeWorkloads(dir string) ([]workload, error) {
	random := rand.New(rand.NewPCG(1, 2)) //nolint:gosec // the same data on every run
	small, large := workload{name: "100,000 small", repeats: 100}, workload{name: "one of 30 MB", repeats: 1}
	for i := range 1001 {
		into, size := &small, 0
		if i == 0 {
			into, size = &large, 30_000_000
		}
		file := filepath.Join(dir, fmt.Sprintf("%d.xml", i))
		if err := os.WriteFile(file, orders(random, size), 0o600); err != nil {
			return nil, err
		}
		into.files = append(into.files, file)
	}
	return []workload{small, large}, nil
}

// orders returns a document with one order, and more until it has a size.
func orders(random *rand.Rand, size int) []byte {
	pick := func(all ...string) string { return all[random.IntN(len(all))] }
	out := []byte(`<?xml version="1.0" encoding="UTF-8"?><o:Orders xmlns:o="urn:example:orders">`)
	for first := true; first || len(out) < size; first = false {
		out = fmt.Appendf(out, `<Order id="%d"><Customer>C%05d</Customer><Name>%s %s</Name><Street>%d %s</Street>`+
			`<City>%s</City><Zip>%05d</Zip><Country>%s</Country><Date>2026-%02d-%02d</Date>%s`,
			random.IntN(1e7), random.IntN(1e5), pick("Ada", "Grace", "Zoë", "Edsger"), pick("Miller", " Okafor", "Müller &amp; Sons"),
			1+random.IntN(200), pick("High Street", "Mill Lane", "Harbour Road"), pick("Leeds", "Austin", "Köln"), random.IntN(1e5),
			pick("GB", "US", "DE"), 1+random.IntN(12), 1+random.IntN(28), pick("", "<Note>Leave at the gate</Note>"))
		for range 1 + random.IntN(4) {
			out = fmt.Appendf(out, `<Line sku="A%04d"><Price>%d.%02d</Price><Count>%d</Count></Line>`,
				random.IntN(5000), random.IntN(500), random.IntN(100), 1+random.IntN(20))
		}
		out = append(out, "</Order>"...)
	}
	return append(out, "</o:Orders>"...)
}

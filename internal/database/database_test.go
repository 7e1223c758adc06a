package database

import (
	"math/big"
	"net/url"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"trestle/internal/conn"
)

func TestParametersAreFoundOnlyOutsideStringsNamesAndComments(t *testing.T) {
	for _, c := range [][4]string{
		{"postgres", `select :A::text, ':b', E'\':c', $x$:d$x$, $$:e$$, "f:g", a[1:n] -- :h` + "\n, :BTS.MessageID.", "A BTS.MessageID", "$2."},
		{"sqlserver", `exec p @a=:A, @b = N'it''s :b', [c :d] /* :e */, @f = geography::Point(:F)`, "A F", "Point(@p2)"},
		{"mysql", "select 'a\\' :b', `:c`, @v := :A # :d", "A", ":= ? #"},
		{"sqlite", `select '\', :A, :A, :Été`, "A A Été", `'\', ?, ?, ?`},
	} {
		statement, err := Compile(&conn.Connection{URL: &url.URL{Scheme: c[0]}}, c[1])
		if err != nil || strings.Join(statement.Parameters, " ") != c[2] || !strings.Contains(statement.Text, c[3]) {
			t.Errorf("%s: %+v, %v", c[0], statement, err)
		}
	}
}

func TestTableNamesCannotCarrySQL(t *testing.T) {
	for written, want := range map[string]string{
		"dbo.[Order]] Lines]": "dbo|Order] Lines", `"a.""b"`: `a."b`, "db.`t`": "db|t",
		"t; drop table t": "", "a b": "", "a.": "", "": "", `"a`: "",
	} {
		if parts, _, err := SplitName(written); strings.Join(parts, "|") != want || (err != nil) != (want == "") {
			t.Errorf("%s: %q, %v", written, parts, err)
		}
	}
}

func TestANumberKeepsItsValueOrIsRefused(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching(`[-+]?[0-9]{1,30}(\.[0-9]{0,4}0{0,3})?([eE][-+]?[0-9])?`).Draw(t, "text")
		column := rapid.SampledFrom([]Column{{Kind: Integer}, {Kind: Decimal}, {Kind: Decimal, scale: 2}}).Draw(t, "column")
		want, _ := new(big.Rat).SetString(text)
		fits := new(big.Rat).Mul(want, big.NewRat(int64(max(1, column.scale*50)), 1)).IsInt()
		cell, err := column.Cell(text)
		if (err == nil) != fits {
			t.Fatalf("%q, %v", cell.Text, err)
		}
		if got, _ := new(big.Rat).SetString(cell.Text); fits && (got.Cmp(want) != 0 || strings.ContainsAny(cell.Text, "eE")) {
			t.Fatalf("became %q", cell.Text)
		}
	})
}

func TestNoTextUpsetsAColumn(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		column := Column{Name: "c", Kind: Kind(rapid.Uint8Max(uint8(XML)).Draw(t, "kind"))}
		text := rapid.OneOf(rapid.String(), rapid.StringMatching(`(2027-01-02)?[-+.:0-9TZe ]{0,14}`)).Draw(t, "text")
		if _, err := column.Cell(text); err != nil && (!rejected(err) || !strings.HasPrefix(err.Error(), "column c")) {
			t.Fatal(err)
		}
	})
}

package functoid

import (
	"math"
	"testing"

	"pgregory.net/rapid"

	"trestle/internal/dotnet/numfmt"
	"trestle/internal/xml/xpath"
)

func TestTheShortWayToWriteANumberAgreesWithDotNet(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		decimal := float64(rapid.Int64().Draw(t, "digits")) / math.Pow10(rapid.IntRange(0, 6).Draw(t, "places"))
		for _, x := range []float64{decimal, decimal * 3, rapid.Float64().Draw(t, "any"), math.NaN(), math.Copysign(0, -1)} {
			if got, want := format(new(xpath.Context), x), numfmt.Double(x); got != want {
				t.Fatalf("%v gave %s, want %s", x, got, want)
			}
		}
	})
}

func TestTheShortWayToReadANumberAgreesWithDotNet(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching(`[0-9]{0,9}\.?[0-9]{0,9}[.,e ]?`).Draw(t, "text")
		want, err := numfmt.ParseDouble(text, numfmt.DoubleStyle, nil)
		if got, ok := parse(text); got != want || ok != (err == nil) {
			t.Fatalf("%q gave %v, %v", text, got, ok)
		}
	})
}

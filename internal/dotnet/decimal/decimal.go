// Package decimal is .NET's decimal: a 96-bit integer with up to 28 of its digits after the point.
package decimal

import (
	"bytes"
	"errors"
	"math"
	"strconv"

	"github.com/cockroachdb/apd/v3"

	"trestle/internal/dotnet/numfmt"
)

const (
	maxBits   = 96
	maxScale  = 28
	maxDigits = 29
)

// ErrDivideByZero is the error of Quo and Rem. All else fails only with numfmt's errors.
var ErrDivideByZero = errors.New("division by zero")

// Decimal is an immutable value. Its zero value is 0.
type Decimal struct{ v apd.Decimal }

// Rounding says which way Round goes.
type Rounding = apd.Rounder

// The roundings that .NET has.
const (
	ToEven       = apd.RoundHalfEven
	AwayFromZero = apd.RoundHalfUp
	Floor        = apd.RoundFloor
	Ceiling      = apd.RoundCeiling
	Truncate     = apd.RoundDown
)

// wide holds any sum or product exactly, and enough of a quotient that rounding it again is right.
var wide = apd.Context{Precision: 64, MaxExponent: apd.MaxExponent, MinExponent: apd.MinExponent, Rounding: apd.Round05Up}

// OfInteger returns the whole number with a sign and a magnitude.
func OfInteger(negative bool, magnitude uint64) (d Decimal) {
	d.v.Coeff.SetUint64(magnitude)
	d.v.Negative = negative
	return d
}

// OfFloat returns f to a number of significant digits: 15 for a double, 7 for a float.
func OfFloat(f float64, digits int) (Decimal, error) {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return Decimal{}, numfmt.ErrOverflow
	}
	var buffer [32]byte
	return ofNumber(numfmt.OfFloat(buffer[:], f, digits))
}

// Parse reads a decimal, keeping its trailing zeros.
func Parse(text string, style numfmt.Style, symbols *numfmt.Symbols) (Decimal, error) {
	var buffer [40]byte
	n, err := numfmt.Parse(buffer[:], text, style, symbols)
	if err != nil {
		return Decimal{}, err
	}
	return ofNumber(n)
}

func ofNumber(n numfmt.Number) (d Decimal, err error) {
	if len(n.Digits) == 0 {
		n.Point = min(n.Point, 0)
	}
	if n.Point > maxDigits {
		return d, numfmt.ErrOverflow
	}
	digits := n.Digits[:min(len(n.Digits), 2*maxDigits)]
	if len(digits) <= 19 {
		var small uint64
		for _, digit := range digits {
			small = small*10 + uint64(digit-'0')
		}
		d.v.Coeff.SetUint64(small)
	} else {
		d.v.Coeff.SetString(string(digits), 10)
	}
	d.v.Negative, d.v.Exponent = n.Negative, int32(max(n.Point, -2*maxDigits)-len(digits))
	return d.fit()
}

// fit drops digits after the point until the value is one that .NET can hold.
func (d Decimal) fit() (Decimal, error) {
	if d.v.Exponent <= 0 && d.v.Exponent >= -maxScale && d.v.Coeff.BitLen() <= maxBits {
		return d, nil
	}
	scale := int(-d.v.Exponent)
	for scale = max(0, min(scale, maxScale, scale+maxDigits-int(d.v.NumDigits()))); scale >= 0; scale-- {
		if r := d.rescale(scale, ToEven); r.v.Form == apd.Finite && r.v.Coeff.BitLen() <= maxBits {
			return r, nil
		}
	}
	return Decimal{}, numfmt.ErrOverflow
}

func (d Decimal) rescale(scale int, rounding Rounding) (r Decimal) {
	if d.v.NumDigits()+int64(d.v.Exponent) < int64(-scale) && !d.v.IsZero() {
		// apd makes zero of what is far below the last place, whichever way it should go.
		d.v = *apd.New(int64(d.Sign()), int32(-scale-1))
	}
	context := wide
	context.Rounding = rounding
	_, _ = context.Quantize(&r.v, &d.v, int32(-scale)) // a failure leaves NaN, which fit refuses
	return r
}

// Round returns d with at most so many digits after the point.
func (d Decimal) Round(places int, rounding Rounding) Decimal {
	if int(-d.v.Exponent) <= places {
		return d
	}
	return d.rescale(places, rounding)
}

// Add returns d + e.
func (d Decimal) Add(e Decimal) (r Decimal, err error) {
	if _, err = apd.BaseContext.Add(&r.v, &d.v, &e.v); err != nil {
		return r, err
	}
	return r.fit()
}

// Sub returns d - e.
func (d Decimal) Sub(e Decimal) (Decimal, error) { return d.Add(e.Neg()) }

// Mul returns d × e.
func (d Decimal) Mul(e Decimal) (r Decimal, err error) {
	if _, err = apd.BaseContext.Mul(&r.v, &d.v, &e.v); err != nil {
		return r, err
	}
	return r.fit()
}

// Quo returns d ÷ e, with no more trailing zeros than d has over e.
func (d Decimal) Quo(e Decimal) (r Decimal, err error) {
	if e.v.IsZero() {
		return r, ErrDivideByZero
	}
	if _, err = wide.Quo(&r.v, &d.v, &e.v); err != nil {
		return r, err
	}
	if r, err = r.fit(); err != nil {
		return r, err
	}
	var reduced apd.Decimal
	reduced.Reduce(&r.v)
	return r.rescale(int(max(0, -reduced.Exponent, min(e.v.Exponent-d.v.Exponent, -r.v.Exponent))), Truncate), nil
}

// Rem returns the remainder of d ÷ e, which has the sign of d.
func (d Decimal) Rem(e Decimal) (r Decimal, err error) {
	if e.v.IsZero() {
		return r, ErrDivideByZero
	}
	if d.Abs().Cmp(e.Abs()) < 0 {
		return d, nil
	}
	if _, err = wide.Rem(&r.v, &d.v, &e.v); err != nil {
		return r, err
	}
	return r.fit()
}

// Neg returns -d.
func (d Decimal) Neg() Decimal {
	d.v.Negative = !d.v.Negative
	return d
}

// Abs returns d without its sign.
func (d Decimal) Abs() Decimal {
	d.v.Negative = false
	return d
}

// Sign returns -1, 0 or 1.
func (d Decimal) Sign() int { return d.v.Sign() }

// Cmp returns -1, 0 or 1 as d is less than, equal to or greater than e.
func (d Decimal) Cmp(e Decimal) int { return d.v.Cmp(&e.v) }

// Integer returns the whole part of d, if the type holds it.
func (d Decimal) Integer(t numfmt.Integer) (int64, bool) {
	whole := d.Round(0, Truncate)
	n, ok := t.Of(whole.v.Negative, whole.v.Coeff.Uint64())
	return n, ok && whole.v.Coeff.IsUint64()
}

// Float returns the nearest double.
func (d Decimal) Float() float64 {
	if d.v.IsZero() {
		return 0
	}
	if d.v.Coeff.BitLen() <= 53 && d.v.Exponent >= -22 {
		return float64(d.Sign()) * float64(d.v.Coeff.Uint64()) / math.Pow10(int(-d.v.Exponent))
	}
	f, _ := strconv.ParseFloat(d.String(), 64)
	return f
}

// Format writes d in a standard or custom format.
func (d Decimal) Format(format string, symbols *numfmt.Symbols) (string, error) {
	var buffer [32]byte
	digits := bytes.TrimLeft(d.v.Coeff.Append(buffer[:0], 10), "0")
	return numfmt.Number{Negative: d.v.Negative, Digits: digits, Point: len(digits) + int(d.v.Exponent)}.Format(format, 0, symbols)
}

// String writes all the digits of d, in the invariant culture.
func (d Decimal) String() string {
	text, _ := d.Format("", nil)
	return text
}

// Package numfmt reads and writes numbers as the .NET Framework does.
package numfmt

import (
	"bytes"
	"errors"
	"math"
	"strconv"
)

// The ways in which reading or writing a number fails.
var (
	ErrSyntax   = errors.New("not a number")
	ErrOverflow = errors.New("out of range")
	ErrFormat   = errors.New("not a format for this kind of number")
)

// Symbols are how a culture writes numbers. Nil stands for the invariant culture.
type Symbols struct {
	Point, Group, Minus           string
	Digits                        int // after the point, in the formats F, N and P
	Currency                      string
	CurrencyPoint, CurrencyGroup  string
	CurrencyDigits                int
	Price, NegativePrice, Percent string // layouts, in which n is the number and $ the currency
}

// Invariant returns the symbols of the invariant culture.
func Invariant() *Symbols {
	symbols := invariant
	return &symbols
}

var invariant = Symbols{
	Point: ".", Group: ",", Minus: "-", Digits: 2,
	Currency: "¤", CurrencyPoint: ".", CurrencyGroup: ",", CurrencyDigits: 2,
	Price: "$n", NegativePrice: "($n)", Percent: "n %",
}

func (s *Symbols) orInvariant() *Symbols {
	if s == nil {
		return &invariant
	}
	return s
}

// Number is the value 0.Digits × 10^Point. Digits never begins with a zero, and is empty for zero.
type Number struct {
	Negative bool
	Digits   []byte
	Point    int
}

// OfFloat returns a finite f to a number of significant digits, using buffer for them.
func OfFloat(buffer []byte, f float64, digits int) Number {
	if f == 0 {
		return Number{}
	}
	text := strconv.AppendFloat(buffer[:0], math.Abs(f), 'e', digits-1, 64)
	mark := bytes.IndexByte(text, 'e')
	exponent, _ := strconv.Atoi(string(text[mark+1:]))
	text[1] = text[0]
	return Number{f < 0, bytes.TrimRight(text[1:mark], "0"), exponent + 1}
}

// round keeps count digits, rounding halves away from zero, and drops trailing zeros.
func (n Number) round(count int) Number {
	if count < 0 {
		return Number{}
	}
	if count < len(n.Digits) {
		up := n.Digits[count] >= '5'
		n.Digits = n.Digits[:count]
		if up {
			if kept := bytes.TrimRight(n.Digits, "9"); len(kept) > 0 {
				n.Digits = append(kept[:len(kept)-1:len(kept)-1], kept[len(kept)-1]+1)
			} else {
				n.Digits, n.Point = []byte{'1'}, n.Point+1
			}
		}
	}
	if n.Digits = bytes.TrimRight(n.Digits, "0"); len(n.Digits) == 0 {
		return Number{}
	}
	return n
}

func (n Number) digit(i int) byte {
	if i < 0 || i >= len(n.Digits) {
		return '0'
	}
	return n.Digits[i]
}

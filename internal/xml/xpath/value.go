package xpath

import (
	"math"
	"strconv"

	"trestle/internal/xml/tree"
)

// Type is the type of a value or expression.
type Type uint8

// The types. A Fragment is XSLT's result tree fragment; an expression of type Any decides when it runs.
const (
	String Type = iota
	Number
	Boolean
	NodeSet
	Fragment
	Any
)

func (t Type) String() string {
	return [...]string{"text", "a number", "a boolean", "a node-set", "a tree fragment", "any value"}[t]
}

// Node is a node of some document. Its zero value stands for no node.
type Node struct {
	Doc *tree.Doc
	At  tree.Node
	// On the namespace axis At is the element, and this is the declaration, or tree.None for the prefix xml.
	Declaration tree.Node
}

var xmlPrefix = tree.NewName("", "xml", "")

func (n Node) to(at tree.Node) Node { return Node{Doc: n.Doc, At: at} }

// Kind returns the kind of n.
func (n Node) Kind() tree.Kind {
	if n.Declaration != 0 {
		return tree.Namespace
	}
	return n.Doc.Kind(n.At)
}

// Name returns the name of n.
func (n Node) Name() *tree.Name {
	switch n.Declaration {
	case 0:
		return n.Doc.Name(n.At)
	case tree.None:
		return xmlPrefix
	}
	return n.Doc.Name(n.Declaration)
}

// Value returns the string value of n, which is empty for no node.
func (n Node) Value() string {
	switch {
	case n.Doc == nil:
		return ""
	case n.Declaration == 0:
		return n.Doc.Value(n.At)
	case n.Declaration == tree.None:
		return tree.XMLNamespace
	}
	return n.Doc.Value(n.Declaration)
}

// Parent returns the parent of n, or no node.
func (n Node) Parent() Node {
	switch {
	case n.Declaration != 0:
		return n.to(n.At)
	case n.At == tree.Root:
		return Node{}
	}
	return n.to(n.Doc.Parent(n.At))
}

// Value is a value whose type is known only when it is computed. Its zero value is empty text.
type Value struct {
	Type Type
	Num  float64 // of a Number; 1 or 0 for a Boolean
	// Str is the text of a String, or of a Fragment that has no Nodes. For a Number it may hold exact digits.
	Str   string
	Nodes []Node // in document order
}

// BooleanValue returns true or false as a Value.
func BooleanValue(b bool) Value { return Value{Type: Boolean, Num: boolNumber(b)} }

// String converts v as string() does.
func (v Value) String() string {
	switch {
	case len(v.Nodes) > 0:
		return v.Nodes[0].Value()
	case v.Type == Number && v.Str == "":
		return FormatNumber(v.Num)
	case v.Type == Boolean:
		return strconv.FormatBool(v.Num != 0)
	}
	return v.Str
}

// Number converts v as number() does.
func (v Value) Number() float64 {
	if v.Type == Number || v.Type == Boolean {
		return v.Num
	}
	return ParseNumber(v.String())
}

// Bool converts v as boolean() does.
func (v Value) Bool() bool {
	if v.Type == Number || v.Type == Boolean {
		return numberBool(v.Num)
	}
	return v.Str != "" || len(v.Nodes) > 0 || v.Type == Fragment
}

func numberBool(f float64) bool { return f != 0 && !math.IsNaN(f) }

func boolNumber(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

// exactDigits is how many decimal digits a float64 always holds exactly.
const exactDigits = 15

// ParseNumber converts text as number() does: no plus sign, no exponent, and NaN for anything else.
func ParseNumber(text string) float64 {
	text = tree.TrimSpace(text)
	mantissa, digits, point, sign := int64(0), 0, -1, 1.0
	for i := range len(text) {
		switch c := text[i]; {
		case isDigit(c):
			mantissa, digits = mantissa*10+int64(c-'0'), digits+1
		case c == '.' && point < 0:
			point = digits
		case c == '-' && i == 0:
			sign = -1
		default:
			return math.NaN()
		}
	}
	switch {
	case digits == 0:
		return math.NaN()
	case digits > exactDigits:
		f, _ := strconv.ParseFloat(text, 64) // past the range it gives infinity, as XPath wants
		return f
	case point < 0:
		return sign * float64(mantissa)
	}
	return sign * float64(mantissa) / math.Pow10(digits-point)
}

// FormatNumber converts a number as string() does.
func FormatNumber(f float64) string {
	var room [32]byte
	return string(appendNumber(room[:0], f))
}

func appendNumber(dst []byte, f float64) []byte {
	switch {
	case math.Abs(f) < 1<<53 && f == math.Trunc(f):
		return strconv.AppendInt(dst, int64(f), 10)
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	}
	return strconv.AppendFloat(dst, f, 'f', -1, 64)
}

// Round rounds as round() does: halves go up, and what is negative keeps its sign.
func Round(f float64) float64 {
	rounded := math.Floor(f)
	if f-rounded >= 0.5 {
		rounded++
	}
	return math.Copysign(rounded, f)
}

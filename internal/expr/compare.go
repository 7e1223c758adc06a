package expr

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"time"
)

var orderings = map[string]func(order int) bool{
	"==": func(order int) bool { return order == 0 },
	"!=": func(order int) bool { return order != 0 },
	"<":  func(order int) bool { return order < 0 },
	"<=": func(order int) bool { return order <= 0 },
	">":  func(order int) bool { return order > 0 },
	">=": func(order int) bool { return order >= 0 },
}

type comparison struct {
	holds    func(order int) bool
	equality bool
}

// test is false when a side is absent. Sides of different types are an error: read as "not equal",
// the text "5" against the number 5 would quietly send a message the wrong way.
func (c *comparison) test(left, right any) (bool, error) {
	if left == nil || right == nil {
		return false, nil
	}
	if a, b, ok := both[string](left, right); ok {
		return c.holds(cmp.Compare(a, b)), nil
	}
	if a, b, ok := both[int](left, right); ok {
		return c.holds(cmp.Compare(a, b)), nil
	}
	if a, ok := asFloat(left); ok {
		if b, ok := asFloat(right); ok {
			return !math.IsNaN(a) && !math.IsNaN(b) && c.holds(cmp.Compare(a, b)), nil
		}
	}
	if a, b, ok := both[time.Time](left, right); ok {
		return c.holds(a.Compare(b)), nil
	}
	if c.equality && reflect.TypeOf(left) == reflect.TypeOf(right) {
		return c.holds(0) == reflect.DeepEqual(left, right), nil
	}
	return false, fmt.Errorf("cannot compare %s with %s", describe(left), describe(right))
}

func both[T any](left, right any) (a, b T, ok bool) {
	if a, ok = left.(T); ok {
		b, ok = right.(T)
	}
	return a, b, ok
}

func asFloat(value any) (float64, bool) {
	switch value := value.(type) {
	case float64:
		return value, true
	case int:
		return float64(value), true
	case int64:
		return float64(value), true
	case time.Duration:
		return float64(value), true
	case json.Number:
		number, err := value.Float64()
		return number, err == nil
	}
	return 0, false
}

func describe(value any) string {
	text, _ := Format(value)
	if _, number := asFloat(value); number {
		return "the number " + text
	}
	if _, isText := value.(string); isText {
		return fmt.Sprintf("the text %.80q", text)
	}
	return fmt.Sprintf("%.80s", text)
}

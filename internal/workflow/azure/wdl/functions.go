package wdl

import (
	"errors"
	"hash/fnv"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
)

type function struct {
	least, most int
	run         func(Context, *args) any
}

const many = math.MaxInt

func pure(least, most int, run func(a *args) any) function {
	return function{least, most, func(_ Context, a *args) any { return run(a) }}
}

// functions are the language's own, by their names in lower case.
var functions = merge(logic, arithmetic, collections, texts, conversions, dates)

func merge(groups ...map[string]function) map[string]function {
	all := map[string]function{}
	for _, group := range groups {
		maps.Copy(all, group)
	}
	return all
}

func comparison(holds func(order int) bool) function {
	return pure(2, 2, func(a *args) any { return holds(a.order(0, 1)) })
}

func anyIs(a *args, wanted bool) (found bool) {
	for i := range a.values {
		found = a.truth(i) == wanted || found
	}
	return found
}

var logic = map[string]function{
	"if":              {least: 3, most: 3},
	"and":             pure(1, many, func(a *args) any { return !anyIs(a, false) }),
	"or":              pure(1, many, func(a *args) any { return anyIs(a, true) }),
	"not":             pure(1, 1, func(a *args) any { return !a.truth(0) }),
	"equals":          pure(2, 2, func(a *args) any { return Equal(a.values[0], a.values[1]) }),
	"less":            comparison(func(order int) bool { return order < 0 }),
	"lessorequals":    comparison(func(order int) bool { return order <= 0 }),
	"greater":         comparison(func(order int) bool { return order > 0 }),
	"greaterorequals": comparison(func(order int) bool { return order >= 0 }),
	"coalesce": pure(1, many, func(a *args) any {
		if i := slices.IndexFunc(a.values, func(value any) bool { return value != nil }); i >= 0 {
			return a.values[i]
		}
		return nil
	}),
}

// operator works on whole numbers if both are, and otherwise on floating point.
func operator(divides bool, whole func(x, y int) int, float func(x, y float64) float64) function {
	return pure(2, 2, func(a *args) any {
		x, xWhole := a.values[0].(int)
		y, yWhole := a.values[1].(int)
		result := float(a.number(0), a.number(1))
		switch {
		case divides && a.number(1) == 0:
			return a.must(nil, errors.New("division by zero"))
		case math.IsInf(result, 0) || xWhole && yWhole && math.Abs(result) >= math.MaxInt64:
			return a.must(nil, errors.New("the result is too large"))
		case xWhole && yWhole:
			return whole(x, y)
		}
		return result
	})
}

func extreme(sign int) function {
	return pure(1, many, func(a *args) any {
		if list, ok := a.values[0].([]any); ok && len(list) > 0 {
			a.values = list
		}
		best := 0
		for i := range a.values {
			if a.order(i, best)*sign > 0 {
				best = i
			}
		}
		return a.values[best]
	})
}

var arithmetic = map[string]function{
	"add": operator(false, func(x, y int) int { return x + y }, func(x, y float64) float64 { return x + y }),
	"sub": operator(false, func(x, y int) int { return x - y }, func(x, y float64) float64 { return x - y }),
	"mul": operator(false, func(x, y int) int { return x * y }, func(x, y float64) float64 { return x * y }),
	"div": operator(true, func(x, y int) int { return x / y }, func(x, y float64) float64 { return x / y }),
	"mod": operator(true, func(x, y int) int { return x % y }, math.Mod),
	"min": extreme(-1),
	"max": extreme(1),
	"rand": {2, 2, func(c Context, a *args) any {
		if a.whole(1)-a.whole(0) <= 0 {
			return a.must(nil, errors.New("the upper bound must be above the lower"))
		}
		hash := fnv.New64a() // of an id, so that a retry draws the same
		hash.Write([]byte(c.NewID()))
		return a.whole(0) + int(hash.Sum64()%uint64(a.whole(1)-a.whole(0)))
	}},
	"range": pure(2, 2, func(a *args) any {
		const longest = 100_000
		if a.whole(1) < 0 || a.whole(1) > longest {
			return a.must(nil, mismatch("a count up to "+strconv.Itoa(longest), a.values[1]))
		}
		list := make([]any, a.whole(1))
		for i := range list {
			list[i] = a.whole(0) + i
		}
		return list
	}),
}

// part cuts an array or a text, given its length.
func part(a *args, bounds func(length int) (from, to int)) any {
	if text, ok := a.values[0].(string); ok {
		runes := []rune(text)
		from, to := bounds(len(runes))
		return string(runes[from:to])
	}
	from, to := bounds(len(a.list(0)))
	return a.list(0)[from:to:to]
}

func end(bounds func(length int) (from, to int)) function {
	return pure(1, 1, func(a *args) any {
		result := part(a, bounds)
		if list, ok := result.([]any); ok {
			return append(list, nil)[0]
		}
		return result
	})
}

func holdsItem(list []any, item any) bool {
	return slices.ContainsFunc(list, func(other any) bool { return Equal(item, other) })
}

func distinct(list []any) []any {
	seen := map[string]bool{}
	return slices.DeleteFunc(append([]any{}, list...), func(item any) bool {
		key := describe(item)
		defer func() { seen[key] = true }()
		return seen[key]
	})
}

func withProperty(a *args, replaces bool) any {
	object := maps.Clone(a.object(0))
	if _, exists := object[a.text(1)]; exists && !replaces {
		a.fail(errors.New("the object has " + a.text(1) + " already"))
	} else if object != nil {
		object[a.text(1)] = a.values[2]
	}
	return object
}

var collections = map[string]function{
	"length": pure(1, 1, func(a *args) any {
		if text, ok := a.values[0].(string); ok {
			return len([]rune(text))
		}
		return len(a.list(0))
	}),
	"empty": pure(1, 1, func(a *args) any {
		text := Text(a.values[0])
		_, isText := a.values[0].(string)
		return text == "" || !isText && (text == "[]" || text == "{}")
	}),
	"contains": pure(2, 2, func(a *args) any {
		switch whole := a.values[0].(type) {
		case []any:
			return holdsItem(whole, a.values[1])
		case map[string]any:
			_, has := Member(whole, a.text(1))
			return has
		}
		return strings.Contains(a.text(0), a.text(1))
	}),
	"first":       end(func(n int) (int, int) { return 0, min(n, 1) }),
	"last":        end(func(n int) (int, int) { return max(n-1, 0), n }),
	"take":        pure(2, 2, func(a *args) any { return part(a, func(n int) (int, int) { return 0, min(n, max(a.whole(1), 0)) }) }),
	"skip":        pure(2, 2, func(a *args) any { return part(a, func(n int) (int, int) { return min(n, max(a.whole(1), 0)), n }) }),
	"join":        pure(2, 2, func(a *args) any { return joined(a.list(0), a.text(1)) }),
	"createarray": pure(1, many, func(a *args) any { return a.values }),
	"array": pure(1, 1, func(a *args) any {
		if list, ok := a.values[0].([]any); ok {
			return list
		}
		return a.values
	}),
	"reverse": pure(1, 1, func(a *args) any {
		list := append([]any{}, a.list(0)...)
		slices.Reverse(list)
		return list
	}),
	"union": pure(2, many, func(a *args) any {
		object, list := map[string]any{}, []any{}
		_, objects := a.values[0].(map[string]any)
		for i := range a.values {
			if objects {
				maps.Copy(object, a.object(i))
			} else {
				list = append(list, a.list(i)...)
			}
		}
		if objects {
			return object
		}
		return distinct(list)
	}),
	"intersection": pure(2, many, func(a *args) any {
		list := distinct(a.list(0))
		for i := range a.values[1:] {
			list = slices.DeleteFunc(list, func(item any) bool { return !holdsItem(a.list(i+1), item) })
		}
		return list
	}),
	"addproperty": pure(3, 3, func(a *args) any { return withProperty(a, false) }),
	"setproperty": pure(3, 3, func(a *args) any { return withProperty(a, true) }),
	"removeproperty": pure(2, 2, func(a *args) any {
		object := maps.Clone(a.object(0))
		delete(object, a.text(1))
		return object
	}),
}

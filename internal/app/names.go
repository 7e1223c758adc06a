package app

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"trestle/internal/adapter"
	"trestle/internal/engine"
	"trestle/internal/expr"
	"trestle/internal/message"
	"trestle/internal/setting"
	"trestle/internal/step"
	"trestle/internal/store"
)

// nameCheck holds an expression against the properties, which are known only once everything is built.
type nameCheck struct {
	at    *setting.Node
	check func(*properties) error
}

func (b *builder) later(at *setting.Node, check func(*properties) error) {
	b.checks = append(b.checks, nameCheck{at, check})
}

func (b *builder) checkNames() {
	// After other mistakes, steps that set properties may be missing.
	if b.restoring || errors.Join(b.problems...) != nil {
		return
	}
	known := b.properties()
	for _, c := range b.checks {
		b.blame(c.at, c.check(known))
	}
}

// properties is what the application is known to set.
type properties struct {
	kinds map[string]message.Kind
	// open says that columns become properties somewhere, so that more may exist.
	open bool
}

func (b *builder) properties() *properties {
	known := &properties{kinds: map[string]message.Kind{}}
	declare := func(declared map[string]message.Kind) {
		for name, kind := range declared {
			if other, ok := known.kinds[name]; ok && other != kind {
				kind = step.Unknown
			}
			known.kinds[name] = kind
		}
	}
	for _, name := range []string{
		message.MessageID, message.MessageType, message.ReceivePortName, message.ReceiveLocationName,
		message.InboundTransportType, message.InboundTransportLocation, message.SendPortName, message.ReceivedFileName,
	} {
		known.kinds[name] = message.Text
	}
	for _, name := range engine.ReportProperties {
		known.kinds[name] = message.Text
	}
	declare(b.schemas.Promoted(step.Unknown))
	for _, built := range b.built {
		declarer, declares := built.(step.Declarer)
		if declares {
			declare(declarer.Declares())
		}
		_, isTable := built.(adapter.Table)
		_, connects := built.(adapter.Checker)
		known.open = known.open || isTable || declares && connects && len(declarer.Declares()) == 0
	}
	return known
}

var kindNames = map[message.Kind]string{
	message.Text: "text", message.Secret: "text", message.Number: "a number", message.Bool: "true or false", message.Time: "a time",
}

func (p *properties) has(name string) bool {
	_, known := p.kinds[name]
	return known || name == "body" || strings.HasPrefix(name, "body.")
}

func (p *properties) checkComparisons(comparisons []expr.Comparison) error {
	for _, compared := range comparisons {
		if kind, known := p.kinds[compared.Name]; known && kind != step.Unknown && kindNames[kind] != kindNames[compared.With] {
			return fmt.Errorf("%s is %s, but is compared with %s", compared.Name, kindNames[kind], kindNames[compared.With])
		}
	}
	return nil
}

// checkSpelling refuses a name that nothing sets if it is nearly one that something does.
func (p *properties) checkSpelling(names []string) error {
	for _, name := range names {
		if p.has(name) || p.open {
			continue
		}
		for _, near := range slices.Sorted(maps.Keys(p.kinds)) {
			if setting.Misspells(name, near) {
				return fmt.Errorf("nothing sets %s%s", name, setting.Suggest(name, []string{near}))
			}
		}
	}
	return nil
}

// checkTemplate refuses a name in a workflow that is neither a variable in sight nor a property.
func (p *properties) checkTemplate(uses expr.Uses, variables []string) error {
	inSight := func(name string) bool {
		return slices.ContainsFunc(variables, func(variable string) bool {
			return strings.HasPrefix(name+".", variable+".") || strings.HasPrefix(variable, name+".")
		})
	}
	for _, name := range uses.Names {
		first, _, dotted := strings.Cut(name, ".")
		// Adapters give properties such as SBMessaging.SessionId without declaring them.
		unlisted := (p.open || dotted && unicode.IsUpper(rune(name[0]))) && !inSight(first) &&
			!slices.ContainsFunc(variables, func(variable string) bool { return setting.Misspells(first, variable) })
		if inSight(name) || p.has(name) || unlisted {
			continue
		}
		if !inSight(first) && !unicode.IsUpper(rune(name[0])) {
			name = first
		}
		return fmt.Errorf("unknown variable or property %q%s", name, setting.Suggest(name, slices.Concat(variables, slices.Sorted(maps.Keys(p.kinds)))))
	}
	return p.checkComparisons(slices.DeleteFunc(slices.Clone(uses.Comparisons), func(c expr.Comparison) bool { return inSight(c.Name) }))
}

// checkFilter finds the mistakes that would make a filter quietly match nothing.
func (b *builder) checkFilter(filter *expr.Filter, known *properties) error {
	ports := b.names(store.ReceivePort)
	for _, key := range slices.Concat(filter.Needs()...) {
		if name := key.Value.Text; key.Name == message.ReceivePortName && !slices.Contains(ports, name) {
			return fmt.Errorf("no receive port is named %q%s", name, setting.Suggest(name, ports))
		}
	}
	return cmp.Or(known.checkComparisons(filter.Uses().Comparisons), known.checkSpelling(filter.Uses().Names))
}

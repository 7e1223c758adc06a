package app

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"trestle/internal/adapter"
	"trestle/internal/expr"
	"trestle/internal/message"
	"trestle/internal/setting"
	"trestle/internal/step"
)

var kindNames = map[message.Kind]string{
	message.Text: "text", message.Secret: "text", message.Number: "a number", message.Bool: "true or false", message.Time: "a time",
}

// properties returns the kinds of the properties that the application is known to set.
func (b *builder) properties() map[string]message.Kind {
	kinds := map[string]message.Kind{}
	declare := func(declared map[string]message.Kind) {
		for name, kind := range declared {
			if other, known := kinds[name]; known && other != kind {
				kind = step.Unknown
			}
			kinds[name] = kind
		}
	}
	for _, name := range []string{
		message.MessageID, message.MessageType, message.ReceivePortName, message.ReceiveLocationName,
		message.InboundTransportType, message.InboundTransportLocation, message.SendPortName, message.ReceivedFileName,
	} {
		kinds[name] = message.Text
	}
	declare(b.schemas.Promoted(step.Unknown))
	for _, built := range b.built {
		if declarer, ok := built.(step.Declarer); ok {
			declare(declarer.Declares())
		}
	}
	return kinds
}

func (b *builder) checkFilters(ports setting.Named[SendPort]) {
	kinds := b.properties()
	for _, port := range ports {
		if port.Value.Filter != nil {
			b.blame(port.Node, setting.Wrong("filter", b.checkFilter(port.Value.Filter, kinds)))
		}
	}
}

// checkFilter finds the mistakes that would make a filter quietly match nothing.
func (b *builder) checkFilter(filter *expr.Filter, kinds map[string]message.Kind) error {
	uses := filter.Uses()
	for _, compared := range uses.Comparisons {
		if kind, known := kinds[compared.Name]; known && kind != step.Unknown && kindNames[kind] != kindNames[compared.With] {
			return fmt.Errorf("%s is %s, but is compared with %s", compared.Name, kindNames[kind], kindNames[compared.With])
		}
	}
	// A table's columns become properties, and they are not known until it is read.
	open := slices.ContainsFunc(b.built, func(built any) bool { _, is := built.(adapter.Table); return is })
	for _, name := range uses.Names {
		if _, known := kinds[name]; known || open || name == "body" || strings.HasPrefix(name, "body.") {
			continue
		}
		for _, near := range slices.Sorted(maps.Keys(kinds)) {
			if setting.Misspells(name, near) {
				return fmt.Errorf("nothing sets %s; did you mean %q?", name, near) //nolint:staticcheck // it is a question
			}
		}
	}
	var ports []string
	for _, part := range b.app.Parts {
		if part.Kind == "receive" {
			ports = append(ports, part.Name)
		}
	}
	for _, key := range slices.Concat(filter.Needs()...) {
		if name := key.Value.Text; key.Name == message.ReceivePortName && !slices.Contains(ports, name) {
			return fmt.Errorf("no receive port is named %q%s", name, setting.Suggest(name, ports))
		}
	}
	return nil
}

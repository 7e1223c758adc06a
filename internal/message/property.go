package message

import (
	"slices"
	"strconv"
	"strings"
	"time"
)

// Names of the properties that Trestle itself sets. They are BizTalk's, where it has one.
const (
	MessageID                = "BTS.MessageID"
	MessageType              = "BTS.MessageType"
	ReceivePortName          = "BTS.ReceivePortName"
	ReceiveLocationName      = "BTS.ReceiveLocationName"
	InboundTransportType     = "BTS.InboundTransportType"
	InboundTransportLocation = "BTS.InboundTransportLocation"
	SendPortName             = "BTS.SPName" // on a reply: the port that it came through
	ReplyToken               = "BTS.EpmRRCorrelationToken"
	Fault                    = "Trestle.Fault" // on an arrival: why its location could not read it, which fails it before any step
	SOAPAction               = "WCF.Action"
	StatusCode               = "HTTP.StatusCode" // on a reply
	ReceivedFileName         = "FILE.ReceivedFileName"
)

// Kind is the type of a property's value. Its numbers are part of the stored form of a batch.
type Kind uint8

// The kinds of value.
const (
	Text   Kind = iota
	Number      // decimal text, kept exact
	Bool        // "true" or "false"
	Time        // RFC 3339
	Secret      // text that is never shown or searched
)

// Value is a typed value, held as its text.
type Value struct {
	Kind Kind
	Text string
}

// TextValue returns text as a value.
func TextValue(text string) Value { return Value{Text: text} }

// Native returns the value as expressions see it: a string, int, float64, bool or time.Time.
// Text that does not fit its kind stays text.
func (v Value) Native() any {
	switch v.Kind {
	case Number:
		if number, ok := nativeNumber(v.Text); ok {
			return number
		}
	case Bool:
		return v.Text == "true"
	case Time:
		if at, err := time.Parse(time.RFC3339Nano, v.Text); err == nil {
			return at
		}
	}
	return v.Text
}

func nativeNumber(text string) (any, bool) {
	if !strings.Contains(text, ".") {
		if number, err := strconv.Atoi(text); err == nil {
			return number, true
		}
	}
	number, err := strconv.ParseFloat(text, 64)
	return number, err == nil
}

// Canonical spells equal values alike for an index, so that 7, 007, +7 and 7.0 are one number.
func (v Value) Canonical() Value {
	switch v.Kind {
	case Number:
		if strings.ContainsAny(v.Text, "eE-") {
			if number, err := strconv.ParseFloat(v.Text, 64); err == nil {
				v.Text = strconv.FormatFloat(number, 'f', -1, 64)
			}
		}
		if strings.Contains(v.Text, ".") {
			v.Text = strings.TrimSuffix(strings.TrimRight(v.Text, "0"), ".")
		}
		if v.Text = strings.TrimLeft(v.Text, "+0"); v.Text == "" || v.Text == "-0" {
			v.Text = "0"
		}
	case Secret:
		v.Kind = Text
	}
	return v
}

// Property is a named value that travels with a message.
type Property struct {
	Name  string
	Value Value
}

// Properties is a short list that only grows: a later entry hides an earlier one of the same name.
// Copies can therefore share it.
type Properties []Property

// Get returns the value of a property.
func (p Properties) Get(name string) (Value, bool) {
	for i := len(p) - 1; i >= 0; i-- {
		if p[i].Name == name {
			return p[i].Value, true
		}
	}
	return Value{}, false
}

// With returns the list with one more text property, and leaves p as it is.
func (p Properties) With(name, text string) Properties {
	return append(slices.Clip(p), Property{name, TextValue(text)})
}

// Current returns the entries that no later one hides.
func (p Properties) Current() Properties {
	current := make(Properties, 0, len(p))
	for i, property := range p {
		if _, hidden := p[i+1:].Get(property.Name); !hidden {
			current = append(current, property)
		}
	}
	return current
}

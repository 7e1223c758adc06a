package biztalk

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"trestle/internal/importer/draft"
	"trestle/internal/message"
	"trestle/internal/schema"
)

// subscription joins a send port's filter with those of its groups.
func (t translator) subscription(port element) string {
	groups, filters := t.filter(port), 0
	if len(groups) > 0 {
		filters++
	}
	for _, group := range t.bindings.groups {
		if !named(group.all("SendPorts/SendPortRef"), port.attribute("Name")).exists() {
			continue
		}
		if more := t.filter(group); len(more) > 0 {
			groups, filters = append(groups, more...), filters+1
		}
	}
	if filters > 1 {
		t.differs(port, "A message that matches both the port's filter and a group's, or those of two groups, is sent once.")
	}
	return strings.Join(groups, " || ")
}

// filter returns the alternatives of a filter.
func (t translator) filter(owner element) (groups []string) {
	for _, group := range t.nested(owner.child("Filter")).all("Group") {
		var statements []string
		for _, statement := range group.all("Statement") {
			statements = append(statements, t.statement(statement))
		}
		if statements != nil {
			groups = append(groups, strings.Join(statements, " && "))
		}
	}
	return groups
}

var (
	operators = map[string]string{"0": "==", "1": "<", "2": "<=", "3": ">", "4": ">=", "5": "!="}
	decimal   = regexp.MustCompile(`^-?\d+(\.\d+)?$`)
	// alike are the system's properties that have the values here that they had in BizTalk.
	alike = []string{
		message.MessageType, message.ReceivePortName, message.ReceiveLocationName, message.SendPortName, message.SOAPAction, "BTS.Operation",
		"ErrorReport.ErrorType", "ErrorReport.MessageType", "ErrorReport.ReceivePortName", "ErrorReport.SendPortName",
		"POP3.From", "POP3.To", "POP3.CC", "POP3.ReplyTo", "POP3.Subject", "SBMessaging.MessageId", "SBMessaging.SessionId",
	}
	// present are those that are set, but to other values.
	present = []string{
		message.InboundTransportType, message.InboundTransportLocation, message.ReceivedFileName, message.MessageID,
		"ErrorReport.FailureCode", "ErrorReport.Description", "ErrorReport.InboundTransportLocation", "ErrorReport.OutboundTransportLocation",
	}
)

const operatorExists = "6"

func (t translator) statement(s element) string {
	name, code, value := s.attribute("Property"), s.attribute("Operator"), s.attribute("Value")
	kind, declared := t.propertyKind(name)
	switch {
	case declared || slices.Contains(alike, name) || slices.Contains(present, name) && code == operatorExists:
	case slices.Contains(present, name):
		t.open(s, "The filter compares "+name+", which has other values here.", "See its value with `trestle show`, and change the filter.")
	default:
		t.open(s, "The filter tests "+name+", which nothing here sets.", "Import the project of its property schema too, or set it in a step, or change the filter.")
	}
	if code == operatorExists {
		return name + " != nil"
	}
	if operators[code] == "" {
		t.open(s, "The filter has the unknown operator "+strconv.Quote(code)+".", "Write that test in the filter.")
		return "false"
	}
	if strings.HasSuffix(name, "PortName") || name == message.SendPortName {
		value = draft.FitName(value)
	}
	switch trimmed := strings.TrimSpace(value); {
	case kind == message.Number && decimal.MatchString(trimmed):
		value = message.Value{Kind: kind, Text: trimmed}.Canonical().Text
		if strings.HasPrefix(value, ".") {
			value = "0" + value
		}
	case kind == message.Bool:
		value = strconv.FormatBool(isTrue(trimmed))
	case kind == message.Time:
		value = "date(" + strconv.Quote(trimmed) + ")"
	default:
		value = strconv.Quote(value)
	}
	return name + " " + operators[code] + " " + value
}

// propertyKind looks a property up among those that schemas promote, and then in the property schemas.
func (t translator) propertyKind(name string) (kind message.Kind, declared bool) {
	if kind, declared = t.schemas.Promoted(message.Text)[name]; declared {
		return kind, true
	}
	for _, file := range t.schemas.Files() {
		namespace, _, _ := t.copies.TypeName(file.Path)
		for _, property := range file.Types {
			if file.Note.Get("schema_type") == "property" && namespace+"."+property.Element.Name.Local == name {
				return schema.ConverterFor(property.Element.Type.Simple).Kind, true
			}
		}
	}
	return message.Text, false
}

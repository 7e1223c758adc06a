package expr

import (
	"strings"

	"trestle/internal/message"
)

const bodyName = "body"

// reference is a dotted name: a workflow's variable and its members, the JSON body and its members, or a property.
type reference struct {
	name string
	path []string
}

func newReference(name string) *reference {
	return &reference{name: name, path: strings.Split(name, ".")}
}

func (r *reference) extend(member string) {
	r.name += "." + member
	r.path = append(r.path, member)
}

// property returns the value when the name means a property.
func (r *reference) property(m *message.Message) (message.Value, bool) {
	if m.Scope != nil {
		if _, hidden := m.Scope.Variable(r.path[0]); hidden {
			return message.Value{}, false
		}
	}
	return m.Get(r.name)
}

func (r *reference) read(m *message.Message) (value any, found bool, err error) {
	if m.Scope != nil {
		value, found = m.Scope.Variable(r.path[0])
	}
	if !found {
		if property, ok := m.Get(r.name); ok {
			return property.Native(), true, nil
		}
		if r.path[0] != bodyName {
			return nil, false, nil
		}
		if value, err = m.Body.JSON(); err != nil {
			return nil, false, err
		}
	}
	for i, member := range r.path[1:] {
		if other, isMessage := value.(*message.Message); isMessage {
			// A copy, because reading its body caches, and a variable's value must not change.
			clone := other.Clone()
			return newReference(strings.Join(r.path[i+1:], ".")).read(&clone)
		}
		object, _ := value.(map[string]any)
		if value, found = object[member]; !found {
			return nil, false, nil
		}
	}
	return value, true, nil
}

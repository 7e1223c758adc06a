package workflow

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"reflect"
	"strconv"
	"time"
	"unicode/utf8"

	"trestle/internal/message"
)

// Limits of one value, so that a loop that doubles a variable is stopped.
const (
	maxValueSize  = 256 << 20
	maxValueDepth = 200
)

// Storable returns a value in the types that read back the same from the store: nil, bool, int, float64, json.Number,
// string, time.Time, time.Duration, *message.Message, and []any and map[string]any of those.
func Storable(value any) (any, error) {
	room := maxValueSize
	return storable(value, 0, &room)
}

func storable(value any, depth int, room *int) (any, error) {
	const overhead = 16
	if *room -= overhead; *room < 0 || depth > maxValueDepth {
		return nil, fmt.Errorf("a value can take at most %d MiB, and nest %d deep", maxValueSize>>20, maxValueDepth)
	}
	switch value := value.(type) {
	case nil, bool, int, json.Number, time.Time, time.Duration, *message.Message:
		return value, nil
	case string:
		if *room -= len(value); *room < 0 {
			return storable(nil, depth, room)
		}
		return value, nil
	}
	var err error
	switch v := reflect.ValueOf(value); {
	case v.CanInt():
		return int(v.Int()), nil
	case v.CanUint():
		return int(v.Uint()), nil
	case v.CanFloat():
		return v.Float(), nil
	case v.Kind() == reflect.Slice:
		list := make([]any, v.Len())
		for i := 0; i < len(list) && err == nil; i++ {
			list[i], err = storable(v.Index(i).Interface(), depth+1, room)
		}
		return list, err
	case v.Kind() == reflect.Map:
		object := make(map[string]any, v.Len())
		for entry := v.MapRange(); entry.Next() && err == nil; {
			object[fmt.Sprint(entry.Key().Interface())], err = storable(entry.Value().Interface(), depth+1, room)
		}
		return object, err
	}
	return nil, fmt.Errorf("a variable cannot hold a %T", value)
}

// A value is stored as JSON. What JSON lacks is a list that starts with a tag, and so is a list itself.
const (
	tagList     = "l"
	tagFloat    = "f"
	tagNumber   = "n"
	tagBytes    = "b" // text that is not UTF-8
	tagTime     = "t"
	tagDuration = "d"
	tagMessage  = "m"
)

// encodeValue adds the messages that it meets to found, if that is given.
func encodeValue(value any, found *[]*message.Message) ([]byte, error) {
	return json.Marshal(tagged(value, found))
}

func tagged(value any, found *[]*message.Message) any {
	switch value := value.(type) {
	case Live:
		return tagged(value.Plain(), found)
	case float64:
		return []any{tagFloat, strconv.FormatFloat(value, 'g', -1, 64)}
	case json.Number:
		return []any{tagNumber, string(value)}
	case string:
		if !utf8.ValidString(value) {
			return []any{tagBytes, []byte(value)}
		}
	case time.Time:
		return []any{tagTime, value.Format(time.RFC3339Nano)}
	case time.Duration:
		return []any{tagDuration, value.String()}
	case *message.Message:
		if found != nil {
			*found = append(*found, value)
		}
		return []any{tagMessage, (&message.Batch{Messages: []*message.Message{withoutNeighbours(value)}}).AppendTo(nil), value.ID}
	case []any:
		list := append(make([]any, 0, len(value)+1), tagList)
		for _, item := range value {
			list = append(list, tagged(item, found))
		}
		return list
	case map[string]any:
		object := make(map[string]any, len(value))
		for key, item := range value {
			object[key] = tagged(item, found)
		}
		return object
	}
	return value
}

// withoutNeighbours leaves out the bytes of a source of which a message is a small part. Each of its records would store them again.
func withoutNeighbours(m *message.Message) *message.Message {
	if m.Record.Length == message.Rest || 2*m.Record.Length >= int64(m.Source.Body.Weight()) {
		return m
	}
	clone, source := m.Clone(), *m.Source
	source.Body, clone.Source = message.Body{}, &source
	return &clone
}

func decodeValue(data []byte, stored message.StoredFunc) (any, error) {
	value, err := message.ParseJSON(data)
	if err != nil {
		return nil, err
	}
	return untagged(value, stored)
}

func untagged(value any, stored message.StoredFunc) (_ any, err error) {
	if object, ok := value.(map[string]any); ok {
		for key, item := range object {
			if object[key], err = untagged(item, stored); err != nil {
				return nil, err
			}
		}
	}
	list, _ := value.([]any)
	if len(list) == 0 {
		return value, nil
	}
	if list[0] == tagList {
		for i := 1; i < len(list) && err == nil; i++ {
			list[i], err = untagged(list[i], stored)
		}
		return list[1:], err
	}
	return untagText(list[0], fmt.Sprint(list[min(1, len(list)-1)]), fmt.Sprint(list[len(list)-1]), stored)
}

func untagText(tag any, text, last string, stored message.StoredFunc) (any, error) {
	switch tag {
	case tagFloat:
		return strconv.ParseFloat(text, 64)
	case tagNumber:
		return json.Number(text), nil
	case tagTime:
		return time.Parse(time.RFC3339Nano, text)
	case tagDuration:
		return time.ParseDuration(text)
	}
	data, err := base64.StdEncoding.DecodeString(text)
	if err != nil || tag == tagBytes {
		return string(data), err
	}
	batch, err := message.DecodeBatch(data, stored)
	if err != nil {
		return nil, err
	}
	m := batch.Messages[0]
	m.ID, err = message.ParseID(last)
	return m, err
}

package queues

import (
	"bytes"

	"trestle/internal/charset"
)

// unwrapLegacy returns the text or bytes that .NET's BrokeredMessage wrapped in binary XML (MC-NBFX). Any other body stays as it is.
func unwrapLegacy(body []byte) []byte {
	const namespace = "\x08\x33http://schemas.microsoft.com/2003/10/Serialization/"
	for _, element := range []string{"\x40\x06string", "\x40\x0cbase64Binary"} {
		if records, wrapped := bytes.CutPrefix(body, []byte(element+namespace)); wrapped {
			if content, ok := readRecords(records); ok {
				return content
			}
		}
	}
	return body
}

// readRecords joins text records up to the end of their element. An odd record type is the even one before it, and also that end.
func readRecords(records []byte) (content []byte, ok bool) {
	const endElement, firstUTF16 = 0x01, 0xB6
	widths := map[byte]int{0x98: 1, 0x9A: 2, 0x9C: 4, 0x9E: 1, 0xA0: 2, 0xA2: 4, 0xA8: 0, 0xB6: 1, 0xB8: 2, 0xBA: 4} // of each type's length
	for len(records) > 0 {
		kind := records[0]
		width, known := widths[kind&^1]
		if kind == endElement || !known || len(records) <= width {
			return content, kind == endElement && len(records) == 1
		}
		var length int64
		for i := width; i > 0; i-- {
			length = length<<8 | int64(records[i])
		}
		if records = records[1+width:]; length > int64(len(records)) {
			break
		}
		text, err := records[:length], error(nil)
		if kind >= firstUTF16 {
			text, err = charset.Decode(text, "utf-16le")
		}
		if content, records = append(content, text...), records[length:]; err != nil || kind&1 == 1 {
			return content, err == nil && len(records) == 0
		}
	}
	return nil, false
}

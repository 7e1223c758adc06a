package testserver

import (
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"unicode/utf16"
)

// Packet types and tokens of [MS-TDS].
const (
	tdsBatch, tdsRPC, tdsReply, tdsAttention, tdsLogin, tdsPrelogin = 1, 3, 4, 6, 16, 18

	tokenColumns, tokenError, tokenLoginAck, tokenRow, tokenDone = 0x81, 0xaa, 0xad, 0xd1, 0xfd
	doneMore, doneError, doneAttention                           = 0x01, 0x02, 0x20
	typeNull, typeInt, typeBinary, typeVarchar, typeNVarchar     = 0x1f, 0x26, 0xa5, 0xa7, 0xe7
)

var little = binary.LittleEndian

func readTDS(from io.Reader) (kind byte, payload []byte, err error) {
	for header := make([]byte, 8); header[1]&1 == 0; {
		if _, err := io.ReadFull(from, header); err != nil {
			return 0, nil, err
		}
		part := make([]byte, binary.BigEndian.Uint16(header[2:])-8)
		if _, err := io.ReadFull(from, part); err != nil {
			return 0, nil, err
		}
		kind, payload = header[0], append(payload, part...)
	}
	return kind, payload, nil
}

func writeTDS(to io.Writer, kind byte, payload []byte) error {
	for last := byte(0); last == 0; {
		size := min(len(payload), 4088)
		if size == len(payload) {
			last = 1
		}
		packet := append(binary.BigEndian.AppendUint16([]byte{kind, last}, uint16(size+8)), 0, 0, 0, 0) // bounded above
		if _, err := to.Write(append(packet, payload[:size]...)); err != nil {
			return err
		}
		payload = payload[size:]
	}
	return nil
}

// handshaking carries the TLS handshake inside PRELOGIN packets, and then steps aside.
type handshaking struct {
	net.Conn
	pending bytes.Buffer
	done    bool
}

func (h *handshaking) Read(p []byte) (int, error) {
	if h.done {
		return h.Conn.Read(p)
	}
	if h.pending.Len() == 0 {
		_, payload, err := readTDS(h.Conn)
		if err != nil {
			return 0, err
		}
		h.pending.Write(payload)
	}
	return h.pending.Read(p)
}

func (h *handshaking) Write(p []byte) (int, error) {
	if h.done {
		return h.Conn.Write(p)
	}
	return len(p), writeTDS(h.Conn, tdsPrelogin, p)
}

func wide(text string) (data []byte) {
	for _, unit := range utf16.Encode([]rune(text)) {
		data = little.AppendUint16(data, unit)
	}
	return data
}

func narrow(data []byte) string {
	units := make([]uint16, len(data)/2)
	for i := range units {
		units[i] = little.Uint16(data[2*i:])
	}
	return string(utf16.Decode(units))
}

func number(value, size int) []byte { return little.AppendUint64(nil, uint64(value))[:size] } // callers know their sizes

func sized(token byte, parts ...[]byte) []byte {
	body := bytes.Join(parts, nil)
	return append(append([]byte{token}, number(len(body), 2)...), body...)
}

func done(status int) []byte {
	return append([]byte{tokenDone}, append(number(status, 4), number(0, 8)...)...)
}

// TDSColumn is a column of a reply. Type is its TYPE_INFO; without one it is nvarchar(max).
type TDSColumn struct {
	Name string
	Type []byte
}

// TDSResult encodes a result. A value is nil or a string in a column without a Type, and otherwise its bytes without their length.
func TDSResult(columns []TDSColumn, rows ...[]any) []byte {
	out := append([]byte{tokenColumns}, number(len(columns), 2)...)
	for _, column := range columns {
		if column.Type == nil {
			column.Type = []byte{typeNVarchar, 0xff, 0xff, 9, 4, 0xd0, 0, 0x34}
		}
		name := wide(column.Name)
		out = bytes.Join([][]byte{out, {0, 0, 0, 0, 1, 0}, column.Type, number(len(name)/2, 1), name}, nil)
	}
	for _, row := range rows {
		out = append(out, tokenRow)
		for i, value := range row {
			data, _ := value.([]byte)
			switch text, _ := value.(string); {
			case columns[i].Type != nil:
				out = append(append(out, number(len(data), 1)...), data...)
			case value == nil:
				out = append(out, number(-1, 8)...)
			case text == "":
				out = append(out, make([]byte, 12)...)
			default:
				data = wide(text)
				out = append(out, bytes.Join([][]byte{number(len(data), 8), number(len(data), 4), data, number(0, 4)}, nil)...)
			}
		}
	}
	return append(out, done(doneMore)...)
}

// TDSError encodes an error of severity 16.
func TDSError(code int, message string) []byte {
	text := wide(message)
	return append(sized(tokenError, number(code, 4), []byte{1, 16}, number(len(text)/2, 2), text, []byte{0, 0}, number(1, 4)), done(doneMore|doneError)...)
}

// TDSRequest is a statement as it came over the wire.
type TDSRequest struct {
	SQL string
	// Declared is the list of parameters that sp_executesql was given, and Args are their values.
	Declared string
	Args     []any
}

func parseRequest(kind byte, payload []byte) TDSRequest {
	in := bytes.NewBuffer(payload[little.Uint32(payload):])
	if kind == tdsBatch {
		return TDSRequest{SQL: narrow(in.Bytes())}
	}
	if length := int(little.Uint16(in.Next(2))); length != 0xffff {
		return TDSRequest{SQL: "exec " + narrow(in.Next(2*length))}
	}
	in.Next(4) // the id of sp_executesql, and flags
	var values []any
	for in.Len() > 0 {
		in.Next(2*int(in.Next(1)[0]) + 1) // the name, and flags
		values = append(values, parseValue(in))
	}
	declared, _ := values[1].(string)
	return TDSRequest{SQL: values[0].(string), Declared: declared, Args: values[2:]}
}

func parseValue(in *bytes.Buffer) any {
	kind := in.Next(1)[0]
	switch kind {
	case typeNull:
		return nil
	case typeInt:
		data := in.Next(int(in.Next(2)[1]))
		return int64(little.Uint64(append(bytes.Clone(data), make([]byte, 8)...))) // two's complement
	}
	chunked := little.Uint16(in.Next(2)) == 0xffff
	if kind != typeBinary {
		in.Next(5) // the collation
	}
	data := []byte{}
	if !chunked {
		size := int(little.Uint16(in.Next(2)))
		if size == 0xffff {
			return nil
		}
		data = in.Next(size)
	} else if little.Uint64(in.Next(8)) == 1<<64-1 {
		return nil
	}
	for chunked {
		chunk := in.Next(int(little.Uint32(in.Next(4))))
		data, chunked = append(data, chunk...), len(chunk) > 0
	}
	switch kind {
	case typeNVarchar:
		return narrow(data)
	case typeVarchar:
		return string(data)
	}
	return data
}

package charset

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

// bothWays decodes in memory and as a stream of single bytes, which must agree.
func bothWays(t *testing.T, data, name string) (string, error) {
	t.Helper()
	whole, wholeErr := Decode([]byte(data), name)
	r, err := NewReader(iotest.OneByteReader(strings.NewReader(data)), name)
	if err != nil {
		t.Fatal(err)
	}
	streamed, err := io.ReadAll(r)
	if (err == nil) != (wholeErr == nil) || err == nil && string(whole) != string(streamed) || err != nil && err.Error() != wholeErr.Error() {
		t.Fatalf("Decode gave %q, %v; the reader gave %q, %v", whole, wholeErr, streamed, err)
	}
	return string(streamed), err
}

func TestDecodes(t *testing.T) {
	for _, c := range []struct{ data, name, want string }{
		{"", "", ""},
		{"é", "", "é"},
		{"\xEF\xBB\xBFé", "1252", "é"},
		{"\xFF\xFE\xE9\x00\xFD\xFFa\x00", "65001", "é\uFFFDa"},
		{"\xFE\xFF\xD8\x3D\xDE\x00", "", "😀"},
		{"\xFF\xFE\x00\x00a\x00\x00\x00", "", "a"},
		{"a\x00", "1200", "a"},
		{"\x80\xE9", "windows-1252", "€é"},
		{"\xA4", "28605", "€"},
		{"\xC1", "37", "A"},
		{"\x82\xA0", "932", "あ"},
		{strings.Repeat("aé€", 5000), "utf-8", strings.Repeat("aé€", 5000)},
	} {
		if got, err := bothWays(t, c.data, c.name); err != nil || got != c.want {
			t.Errorf("%q as %q: got %q, %v", c.data, c.name, got, err)
		}
	}
}

func TestUndecodableBytesGiveTheirOffset(t *testing.T) {
	for _, c := range []struct {
		data, name, before string
		offset             int64
	}{
		{"ab\xE9c", "", "ab", 2},
		{"\xEF\xBB\xBFa\xC3", "", "a", 4},
		{strings.Repeat("a", 9000) + "\xFFb", "", strings.Repeat("a", 9000), 9000},
		{"\xE9\x81", "1252", "é", 1},
		{"a\xE9", "us-ascii", "a", 1},
		{"\xFF\xFE\xFD\xFF\x00\xD8a\x00", "", "\uFFFD", 4},
		{"\xFF\xFEa\x00b", "", "a", 4},
	} {
		got, err := bothWays(t, c.data, c.name)
		var bad *Error
		if !errors.As(err, &bad) || bad.Offset != c.offset || got != c.before {
			t.Errorf("%.20q as %q: got %.20q, %v", c.data, c.name, got, err)
		}
	}
}

func TestCodePageOfAName(t *testing.T) {
	for name, want := range map[string]string{"latin1": "28591", "windows-1252": "1252", "ISO-8859-15": "28605", "utf-16": "1200", "utf-8": "65001", "Shift_JIS": "932"} {
		if got := CodePage(name); got != want {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestEncodeRefusesWhatTheSetLacks(t *testing.T) {
	if got, err := Encode([]byte("é€"), "1252"); err != nil || string(got) != "\xE9\x80" {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := Encode([]byte("aŁ"), "1252"); err == nil || !strings.Contains(err.Error(), "U+0141") {
		t.Errorf("got %v", err)
	}
	if Check("klingon") == nil || Check("99999") == nil {
		t.Error("an unknown name was accepted")
	}
}

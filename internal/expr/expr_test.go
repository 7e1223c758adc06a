package expr

import (
	"fmt"
	"strings"
	"testing"

	"trestle/internal/message"
)

func sample(body string) *message.Message {
	m := message.New(&message.Source{Body: message.BytesBody([]byte(body))})
	m.Set("Code", message.TextValue("007"))
	m.Set("Amount", message.Value{Kind: message.Number, Text: "120.50"})
	m.Set(message.ReceivedFileName, message.TextValue(`C:\in\1001-a.txt`))
	return m
}

func TestFilters(t *testing.T) {
	for source, want := range map[string]string{
		`Code == "007" && Amount > 100`:        "true",
		`Amount == 120.5`:                      "true",
		`Missing == 1 || Missing != 1`:         "false",
		`Missing < 1 || Missing contains "a"`:  "false",
		`Missing in ["a"]`:                     "false",
		`Missing == nil && Code != nil`:        "true",
		`(Missing ?? "x") == "x"`:              "true",
		`let n = Amount; n > 1`:                "true",
		`body.items[0].price >= 2`:             "true",
		`any(body.items, .price == 2.5)`:       "true",
		`body.none.deeper == 1`:                "false",
		`FILE.ReceivedFileName endsWith "txt"`: "true",
		`Code == 7`:                            `cannot compare the text "007" with the number 7`,
		`Amount + 1`:                           "not true or false",
		`Missing + 1 > 2`:                      "Missing has no value",
		`xpath("/a") == ""`:                    "the body is not XML",
		`lenght(Code) > 1`:                     `unknown function "lenght"`,
	} {
		filter, err := ParseFilter(source)
		var holds bool
		if err == nil {
			holds, err = filter.Match(sample(`{"items": [{"price": 2.5}]}`))
		}
		if got := fmt.Sprint(holds, err); !strings.Contains(got, want) || err != nil && want == "false" {
			t.Errorf("%s: %s, want %s", source, got, want)
		}
	}
}

func TestTemplates(t *testing.T) {
	for source, want := range map[string]string{
		`{{ Amount }}/{{ Code }}`:                    "120.50/007",
		`{{ basename(FILE.ReceivedFileName)[0:4] }}`: "1001",
		`{{ stem(FILE.ReceivedFileName) }}`:          "1001-a",
		`{{ xpath("count(/r/x)") + 1 }}`:             "3",
		`{{ xpath("/r/x[2]") }}`:                     "b",
		`{{ {"a": {"b": "}}<"}} }}`:                  `{"a":{"b":"}}<"}}`,
		`out/{{ Missing }}.txt`:                      "Missing has no value",
		`{{ Code`:                                    "a {{ has no closing }}",
	} {
		template, err := ParseTemplate(source)
		var got string
		if err == nil {
			got, err = template.Text(sample(`<r xmlns="urn:any"><x>a</x><x>b</x></r>`))
		}
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%s: %s, want %s", source, got, want)
		}
	}
}

func TestJSONNumbersKeepTheirDigits(t *testing.T) {
	const body = `{"big":12345678901234567890123,"long":0.12345678901234567891,"small":1.5}`
	template, _ := ParseTemplate("{{ body }}")
	if got, err := template.Text(sample(body)); got != body {
		t.Fatal(got, err)
	}
}

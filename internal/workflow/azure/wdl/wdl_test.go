package wdl

import (
	"strings"
	"testing"
	"time"

	"trestle/internal/message"
)

type fixed struct{}

func (fixed) Now() time.Time { return time.Date(2027, 1, 31, 22, 48, 33, 123456700, time.UTC) }
func (fixed) NewID() string  { return "id" }
func (fixed) Call(string, []any) (any, error) {
	return message.ParseJSON([]byte(`{"Name": "a\"b", "list": [1, 2.5], "none": null}`))
}

func TestExpressions(t *testing.T) {
	for source, want := range map[string]string{
		`@item().list`:                                   `[1,2.5]`,
		`@{item().LIST[0]}`:                              `"1"`,
		`a@b @@{x} @{ item()['name'] }!`:                 `"a@b @{x} a\"b!"`,
		`@@item()`:                                       `"@item()"`,
		`@item()?.gone?['deeper']`:                       `null`,
		`@item().gone`:                                   `there is no "gone"`,
		`@concat('it''s ', 1, true)`:                     `"it's 1True"`,
		`@createArray(div(7, 2), div(7, 2.0))`:           `[3,3.5]`,
		`@div(1, 0)`:                                     `division by zero`,
		`@if(equals(item().none, null), 1, item().gone)`: `1`,
		`@createArray(startsWith('Ab', 'a'), contains('Ab', 'a'))`:                  `[true,false]`,
		`@createArray(equals(1, true), equals('1', 1))`:                             `[true,false]`,
		`@union(split('a,b', ','), createArray('b', 'c'))`:                          `["a","b","c"]`,
		`@createArray(first(item().list), last('héé'), take('héé', 2), int('007'))`: `[1,"é","hé",7]`,
		`@substring('abc', 2, 5)`:                                                   `outside the text`,
		`@utcNow()`:                                                                 `"2027-01-31T22:48:33.1234567Z"`,
		`@addToTime(utcnow(), 1, 'Month', 'yyyy-MM-dd')`:                            `"2027-02-28"`,
		`@convertFromUtc('2027-07-01T10:00:00Z', 'W. Europe Standard Time')`:        `"2027-07-01T12:00:00.0000000"`,
		`@convertToUtc('2027-07-01T12:00:00', 'W. Europe Standard Time')`:           `"2027-07-01T10:00:00.0000000Z"`,
		`@ticks('1970-01-01')`:                                                      `621355968000000000`,
		`@xpath(xml('<a><b>2</b><b>3</b></a>'), 'sum(/a/b)')`:                       `5`,
		`@base64ToString(base64(json('{"a": 1}')))`:                                 `"{\"a\":1}"`,
		`@nothing()`:                       `the function nothing is not supported`,
		"@" + strings.Repeat("not(", 9999): `nests more than`,
	} {
		value, err := Compile(source, []string{"item"})
		var result any
		if err == nil {
			result, err = value(fixed{})
		}
		if err != nil && !strings.Contains(err.Error(), want) || err == nil && describe(result) != want {
			t.Errorf("%.80s: %s, %v; want %s", source, describe(result), err, want)
		}
	}
}

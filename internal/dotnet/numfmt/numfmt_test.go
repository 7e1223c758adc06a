package numfmt

import "testing"

func TestDoublesAreReadAndWrittenAsInDotNet(t *testing.T) {
	for text, want := range map[string]string{
		"1,5": "15", " -.5 ": "-0.5", "5.": "5", "1e3": "1000", "1e15": "1E+15", "0.00001": "1E-05", "0.0001": "0.0001",
		"0.30000000000000004": "0.3", "-0": "0", "NaN": "NaN", "123456789012345678": "1.23456789012346E+17",
	} {
		if f, err := ParseDouble(text, DoubleStyle, nil); err != nil || Double(f) != want {
			t.Errorf("%q gives %s, %v; want %s", text, Double(f), err, want)
		}
	}
	for _, text := range []string{"", "5-", "(5)", "0x10", "1e400", ",1", "1 2", "- 1", "."} {
		if f, err := ParseDouble(text, DoubleStyle, nil); err == nil {
			t.Errorf("%q is read as %v", text, f)
		}
	}
}

func TestFormatStrings(t *testing.T) {
	for format, want := range map[string]string{
		"N2": "-1,234.57", "F0": "-1235", "E2": "-1.23E+003", "#0.00": "-1234.57", "000000": "-001235", "#,##0.0;(#,##0.0)": "(1,234.6)",
		"0.0%": "-123456.5%", "0,": "-1", "0.00e+00": "-1.23e+03", "'#'#-##": "-#12-35", "C": "(¤1,234.57)",
	} {
		if got, err := FormatFloat(-1234.565, 64, format, nil); got != want {
			t.Errorf("%s gives %s, %v; want %s", format, got, err, want)
		}
	}
}

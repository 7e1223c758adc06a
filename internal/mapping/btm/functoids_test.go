package btm_test

import (
	"fmt"
	"strings"
	"testing"
)

func TestEachFunctoidFollowsDotNetForLinksAndForConstants(t *testing.T) {
	for fid, cases := range map[int][]string{
		101: {"añb|b=3", "ab|c=0", "ab|=0", "😀b|b=3"},
		102: {"abc|2.9=ab", "abc|9=abc", "abc|0=", "abc|x=", "abc|1e10=", "ñandú|2=ña"},
		103: {"ÀB=àb"}, 110: {"àb=ÀB"}, 105: {"a😀=3", "=0"},
		104: {"ñandú|2=dú", "abc|9=abc", "abc|-1="},
		106: {"abcde|2|3=bc", "abc|2|9=bc", "abc|0|2=", "abc|3|2=", "abc|4|5="},
		107: {`a'|"b'|c=a'"b'c`}, 108: {"\u00a0 a =a "}, 109: {" a\u2003= a"},
		111: {"-1.50=1.5", "x="}, 112: {"-1.5=-2", "3e9="},
		113: {"1|10|2=10", "1|="}, 114: {"3|-1|2=-1", "x|1="},
		115: {"7|4=3", "-7|4=-3", "1|0="}, 117: {"2=1.4142135623731", "-1="},
		116: {"2.5=2", "3.5=4", "1.005|2=1", "-0.2=0", "1|16="},
		118: {"0.1|0.2=0.3", "1,5| 1e1 =25", "1|=", "999999999999999|1=1E+15"},
		119: {"5|1|1=3"}, 120: {"1.50|2=3", "0.001|0.01=1E-05"}, 121: {"1|3=0.333333333333333", "1|0="},
		122: {"2/28/2028|1.9=2028-02-29", "2030-01-01T23:30:00Z|0=2030-01-02", "x|1=", "2030-01-01|="},
		123: {"2030-01-31"}, 124: {"23:04:05"}, 125: {"2030-01-31T23:04:05"},
		126: {"AB=65", "="}, 127: {"65=A", "128=", "0="}, 128: {"255=FF", "-1=FFFFFFFF"}, 129: {"8=10", "-1=37777777777"},
		130: {"1=0.785398163397448"}, 131: {"0=1"}, 132: {"1=0.841470984807897"}, 133: {"1=1.5574077246549"},
		134: {"1=2.71828182845905"}, 135: {"1=0", "0="}, 136: {"3=1000"}, 137: {"1000=3"}, 138: {"2|10=1024"}, 139: {"8|2=3", "8|1="},
		311: {"10|9=true", "10|9x=false"}, 312: {"1|1.0=true", "a|b=false"}, 313: {"B|a=true", "😀|\uff21=true", "1|1=false"},
		314: {"1|1=true", "2|1=false"}, 315: {"001|1=true", "a|A=false", "NaN|NaN=false"}, 316: {"1,0|10=false", "a|=true"},
		317: {" =true", "=false"}, 318: {"1 Feb 2030=true", "2030-02-30=false"}, 319: {".5=true", "5-=false"},
		320: {"no| TRUE =true", "-1|0=false"}, 321: {"1|true=true", "1|yes=false"}, 705: {"=true", "2=false"},
		707: {"false|never raised|v=v"},
	} {
		for _, c := range cases {
			t.Run(fmt.Sprint(fid, " ", c), func(t *testing.T) {
				args, want, takesAny := strings.Cut(c, "=")
				var constants, links []any
				source := ""
				for i, arg := range strings.Split(args, "|") {
					constants, links = append(constants, text(arg)), append(links, fmt.Sprint("a", i))
					source += fmt.Sprintf("<a%d>%s</a%[1]d>", i, arg)
				}
				if !takesAny {
					constants, links, want = nil, nil, args
				}
				d := draw("a0 a1 a2", "x y")
				d.link(d.f(107, text("["), d.f(fid, links...), text("]")), "x", d.f(107, text("["), d.f(fid, constants...), text("]")), "y")
				d.expect(t, source, "<x>["+want+"]</x><y>["+want+"]</y>")
			})
		}
	}
}

func TestCumulativeFunctoidsSkipWhatIsNotNumeric(t *testing.T) {
	for fid, want := range map[int]string{324: "9", 325: "2.25", 326: "2", 327: "7", 328: "7x2"} {
		d := draw("L*(v?)", "direct chained")
		d.link(d.f(fid, "L/v"), "direct", d.f(fid, d.f(103, "L/v")), "chained")
		d.expect(t, "<L><v>7</v><v>100</v></L><L><v>x</v></L><L/><L><v>2</v></L>", "<direct>"+want+"</direct><chained>"+want+"</chained>")
		d.expect(t, "", "<direct/><chained/>")
	}
}

func TestAScientificFunctoidIsKnownByItsNameBeforeItsNumber(t *testing.T) {
	d := draw("a", "x")
	d.link(d.functoid(`Functoid-FID="132" Functoid-Name="X^Y"`, "", "a", text("2")), "x").expect(t, "<a>3</a>", "<x>9</x>")
}

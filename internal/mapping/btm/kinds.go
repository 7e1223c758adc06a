package btm

import (
	"cmp"
	"strconv"
)

// role is how the compiler treats a functoid.
type role uint8

const (
	unsupported role = iota
	plain            // a call of its function
	logical          // the same, but a condition when it is linked to a node
	cumulative
	concatenate
	valueMapping
	flattening
	nilValue
	looping
	iteration
	recordCount
	index
	tableLooping
	tableExtractor
	assert
	massCopy
	lookup
	lookupResult
	scripting    // until its language is known; then C# or an external assembly
	inlineXSLT   // written in place of the target node
	callTemplate // called in place of the target node
)

type kind struct {
	title       string
	role        role
	function    string // of package functoid
	least, most int    // inputs
	excuse      string // why it is unsupported
}

const many = 100

func of(title string, r role, function string, least, most int) kind {
	return kind{title: title, role: r, function: function, least: least, most: most}
}

// kinds holds the built-in functoids by their Functoid-FID.
var kinds = map[int]kind{
	101: of("String Find", plain, "StringFind", 2, 2),
	102: of("String Left", plain, "StringLeft", 2, 2),
	103: of("Lowercase", plain, "StringLowerCase", 1, 1),
	104: of("String Right", plain, "StringRight", 2, 2),
	105: of("Size", plain, "StringSize", 1, 1),
	106: of("String Extract", plain, "StringSubstring", 3, 3),
	107: of("String Concatenate", concatenate, "", 0, many),
	108: of("String Left Trim", plain, "StringTrimLeft", 1, 1),
	109: of("String Right Trim", plain, "StringTrimRight", 1, 1),
	110: of("Uppercase", plain, "StringUpperCase", 1, 1),
	111: of("Absolute Value", plain, "MathAbs", 1, 1),
	112: of("Integer", plain, "MathInt", 1, 1),
	113: of("Maximum Value", plain, "MathMax", 1, many),
	114: of("Minimum Value", plain, "MathMin", 1, many),
	115: of("Modulo", plain, "MathMod", 2, 2),
	116: of("Round", plain, "MathRound", 1, 2),
	117: of("Square Root", plain, "MathSqrt", 1, 1),
	118: of("Addition", plain, "MathAdd", 1, many),
	119: of("Subtraction", plain, "MathSubtract", 1, many),
	120: of("Multiplication", plain, "MathMultiply", 1, many),
	121: of("Division", plain, "MathDivide", 2, 2),
	122: of("Add Days", plain, addDays, 2, 2),
	123: of("Date", plain, "DateCurrentDate", 0, 0),
	124: of("Time", plain, "DateCurrentTime", 0, 0),
	125: of("Date and Time", plain, "DateCurrentDateTime", 0, 0),
	126: of("Character to ASCII", plain, "ConvertAsc", 1, 1),
	127: of("ASCII to Character", plain, "ConvertChr", 1, 1),
	128: of("Hexadecimal", plain, "ConvertHex", 1, 1),
	129: of("Octal", plain, "ConvertOct", 1, 1),
	130: of("Arc Tangent", plain, "SciArcTan", 1, 1),
	131: of("Cosine", plain, "SciCos", 1, 1),
	132: of("Sine", plain, "SciSin", 1, 1),
	133: of("Tangent", plain, "SciTan", 1, 1),
	134: of("Natural Exponential Function", plain, "SciExp", 1, 1),
	135: of("Natural Logarithm", plain, "SciLog", 1, 1),
	136: of("10^n", plain, "SciExp10", 1, 1),
	137: of("Common Logarithm", plain, "SciLog10", 1, 1),
	138: of("X^Y", plain, "SciPow", 2, 2),
	139: of("Base-Specified Logarithm", plain, "SciLogn", 2, 2),
	260: of("Scripting", scripting, "", 0, many),
	311: of("Greater Than", logical, "LogicalGt", 2, 2),
	312: of("Greater Than or Equal To", logical, "LogicalGte", 2, 2),
	313: of("Less Than", logical, "LogicalLt", 2, 2),
	314: of("Less Than or Equal To", logical, "LogicalLte", 2, 2),
	315: of("Equal", logical, "LogicalEq", 2, 2),
	316: of("Not Equal", logical, "LogicalNe", 2, 2),
	317: of("Logical String", logical, "LogicalIsString", 1, 1),
	318: of("Logical Date", logical, "LogicalIsDate", 1, 1),
	319: of("Logical Numeric", logical, "LogicalIsNumeric", 1, 1),
	320: of("Logical OR", logical, "LogicalOr", 1, many),
	321: of("Logical AND", logical, "LogicalAnd", 1, many),
	322: of("Record Count", recordCount, "", 1, 1),
	323: of("Index", index, "", 1, many),
	324: of("Cumulative Sum", cumulative, "CumulativeSum", 1, 2),
	325: of("Cumulative Average", cumulative, average, 1, 2),
	326: of("Cumulative Minimum", cumulative, "CumulativeMin", 1, 2),
	327: of("Cumulative Maximum", cumulative, "CumulativeMax", 1, 2),
	328: of("Cumulative Concatenate", cumulative, "CumulativeConcat", 1, 2),
	374: of("Value Mapping (Flattening)", flattening, "", 2, 2),
	375: of("Value Mapping", valueMapping, "", 2, 2),
	376: of("Nil Value", nilValue, "", 0, 1),
	424: of("Looping", looping, "", 0, many),
	474: of("Iteration", iteration, "", 0, 1),
	524: of("Database Lookup", lookup, "DBLookup", 4, 4),
	574: of("Value Extractor", lookupResult, "DBValueExtract", 2, 2),
	575: of("Error Return", lookupResult, "DBErrorExtract", 1, 1),
	701: of("Logical Existence", logical, existence, 1, 1),
	703: of("Table Looping", tableLooping, "", 2, many),
	704: of("Table Extractor", tableExtractor, "", 2, 2),
	705: of("Logical NOT", logical, "LogicalNot", 1, 1),
	706: of("IsNil", logical, isNil, 1, 1),
	707: of("Assert", assert, "", 3, 3),
	802: of("Mass Copy", massCopy, "", 1, 2),
}

// Functions that the compiler singles out.
const (
	addDays   = "DateAddDays"
	average   = "CumulativeAvg"
	existence = "LogicalExistence"
	isNil     = "IsNil"
)

func kindOf(e element) kind {
	const firstScientific, lastScientific, firstCrossReference, lastCrossReference = 130, 139, 5000, 5999
	fid, _ := strconv.Atoi(e.get("Functoid-FID")) // what is no number is no known kind
	name := e.get("Functoid-Name")
	unknown := kind{title: cmp.Or(name, "FID "+e.get("Functoid-FID")), excuse: "Trestle does not know this kind of functoid"}
	switch class := e.get("Functoid-CLSID"); {
	case class != "":
		unknown.excuse = "it is a third-party functoid, of class " + class + "; replace it with a Scripting functoid"
		return unknown
	case fid >= firstCrossReference && fid <= lastCrossReference:
		unknown.excuse = "cross-referencing needs BizTalk's own database; replace it with a Database Lookup"
	case fid >= firstScientific && fid <= lastScientific:
		// Published lists disagree on these numbers, so a name counts for more.
		for id := firstScientific; id <= lastScientific; id++ {
			if kinds[id].title == name {
				fid = id
			}
		}
	}
	return cmp.Or(kinds[fid], unknown)
}

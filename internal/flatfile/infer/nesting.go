package infer

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

const maxTags = 40

var (
	tagPattern = regexp.MustCompile(`^[A-Z0-9][A-Z0-9_-]{0,11}$|^[A-Za-z]{1,12}$`)
	headerTags = strings.Fields("H HD HDR HEAD HEADER")
	otherTags  = strings.Fields("D DT DTL DET DETAIL L LN LIN LINE I ITM ITEM T TR TRL TRAILER F FTR FOOTER END")
)

// areTags reports whether the words that lines begin with tell kinds of record apart, given each line's size.
func areTags(tags []string, sizes []int) bool {
	sizeOf, steady, known := map[string]int{}, true, slices.Contains(headerTags, tags[0])
	for i, tag := range tags {
		if size, seen := sizeOf[tag]; !seen {
			sizeOf[tag] = sizes[i]
		} else if size != sizes[i] {
			steady = false
		}
		if len(sizeOf) > maxTags || !tagPattern.MatchString(tag) {
			return false
		}
		known = known && (slices.Contains(headerTags, tag) || slices.Contains(otherTags, tag))
	}
	if len(sizeOf) < 2 || known {
		return len(sizeOf) > 1
	}
	joined := strings.Join(tags, "")
	capitals := joined == strings.ToUpper(joined)
	convincing := len(sizeOf) < len(tags) && (capitals || 2*len(sizeOf) <= len(tags)) || capitals && !hasDigit(joined) && len(joined) > len(tags)
	return steady && convincing && slices.Min(sizes) < slices.Max(sizes)
}

// part is a record, a group that begins with its first member, or a choice among its members in any order.
type part struct {
	record            *Record
	members           []*part
	choice            bool
	optional, repeats bool
}

func (r *Result) addTaggedRecords(tags []string) error {
	records, sequence := map[string]*Record{}, make([]*Record, len(tags))
	for i, tag := range tags {
		if records[tag] == nil {
			records[tag] = &Record{Tag: tag}
			r.Records = append(r.Records, records[tag])
		}
		sequence[i] = records[tag]
	}
	if len(r.Records) > maxTags {
		return fmt.Errorf("the sample has %d different tags, and at most %d are inferred", len(r.Records), maxTags)
	}
	r.shape = nest([][]*Record{sequence})
	// That a record between the first and the last came once in the sample is likely to be chance.
	for _, p := range r.shape[min(1, len(r.shape)-1) : len(r.shape)-1] {
		p.repeats = true
	}
	if last := r.shape[len(r.shape)-1]; len(r.shape) == 2 {
		last.repeats = true
	}
	if only := r.shape[0]; len(r.shape) == 1 && only.members != nil && !only.choice && !r.options.OneMessage {
		r.shape = only.members
	}
	r.Nesting = spell(r.shape, " ")
	return nil
}

// nest returns the parts that each of the sequences consists of. Records that come both before and after each other form a loop.
func nest(sequences [][]*Record) []*part {
	var parts []*part
	for _, loop := range loopsInOrder(sequences) {
		p := &part{}
		var runs [][]*Record
		for _, sequence := range sequences {
			run := slices.DeleteFunc(slices.Clone(sequence), func(r *Record) bool { return !slices.Contains(loop, r) })
			if p.repeats = p.repeats || len(run) > 1; len(run) == 0 {
				p.optional = true
			} else {
				runs = append(runs, run)
			}
		}
		switch head := runs[0][0]; {
		case len(loop) == 1:
			p.record = head
		case slices.ContainsFunc(runs, func(run []*Record) bool { return run[0] != head }):
			p.choice, p.repeats = true, true
			for _, record := range loop {
				p.members = append(p.members, &part{record: record})
			}
		default:
			p.members = append([]*part{{record: head}}, nest(tails(runs, head))...)
		}
		parts = append(parts, p)
	}
	return parts
}

// tails returns what follows each occurrence of head, up to the next.
func tails(runs [][]*Record, head *Record) (found [][]*Record) {
	for _, run := range runs {
		for _, record := range run {
			if record == head {
				found = append(found, nil)
			} else {
				found[len(found)-1] = append(found[len(found)-1], record)
			}
		}
	}
	return found
}

// loopsInOrder groups the records that can each be reached from the others, and puts earlier groups first.
func loopsInOrder(sequences [][]*Record) (loops [][]*Record) {
	var records []*Record
	before := map[[2]*Record]bool{}
	for _, sequence := range sequences {
		for i, record := range sequence {
			if !slices.Contains(records, record) {
				records = append(records, record)
			}
			before[[2]*Record{record, record}] = true
			before[[2]*Record{sequence[max(i-1, 0)], record}] = true
		}
	}
	for _, via := range records {
		for _, a := range records {
			for _, b := range records {
				before[[2]*Record{a, b}] = before[[2]*Record{a, b}] || before[[2]*Record{a, via}] && before[[2]*Record{via, b}]
			}
		}
	}
	for len(records) > 0 {
		first := records[slices.IndexFunc(records, func(a *Record) bool {
			return !slices.ContainsFunc(records, func(b *Record) bool { return before[[2]*Record{b, a}] && !before[[2]*Record{a, b}] })
		})]
		inLoop := func(b *Record) bool { return before[[2]*Record{b, first}] }
		loops = append(loops, slices.DeleteFunc(slices.Clone(records), func(b *Record) bool { return !inLoop(b) }))
		records = slices.DeleteFunc(records, inLoop)
	}
	return loops
}

func spell(parts []*part, between string) string {
	var words []string
	for _, p := range parts {
		var word string
		switch {
		case p.record != nil:
			word = p.record.Tag
		case p.choice:
			word = "(" + spell(p.members, " | ") + ")"
		default:
			word = "(" + spell(p.members, " ") + ")"
		}
		words = append(words, word+[]string{"", "?", "+", "*"}[count(p.optional)+2*count(p.repeats)])
	}
	return strings.Join(words, between)
}

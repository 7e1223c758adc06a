package azure

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"trestle/internal/dotnet/zones"
	"trestle/internal/importer/draft"
	"trestle/internal/workflow/azure"
	"trestle/internal/workflow/azure/wdl"
)

func keys(object any) []string {
	members, _ := object.(map[string]any)
	return slices.Sorted(maps.Keys(members))
}

func (w *workflow) action(name string, object map[string]any) {
	inputs := wdl.At(object, "inputs")
	switch strings.ToLower(wdl.TextAt(object, "type")) {
	case "workflow":
		w.point(name, path.Base(wdl.TextAt(inputs, "host", "workflow", "id")))
	case "response":
		if slices.ContainsFunc(keys(wdl.At(inputs, "headers")), func(header string) bool { return !strings.EqualFold(header, "Content-Type") }) {
			w.Differs(w.entry, w.Place(name), name+" sends its status, body and Content-Type, but none of its other headers.")
		}
	case "apiconnection", "serviceprovider":
		switch o := azure.OperationOf(inputs); o.Kind {
		case "":
		case azure.Send:
			w.queue(o)
		case azure.Query, azure.Rows:
			w.service(o.Service, "database")
		default:
			w.service(o.Service, "")
		}
	}
}

// queue gives a Service Bus queue or topic a built-in queue, and the workflow a port to it.
func (w *workflow) queue(o azure.Operation) {
	given, name := wdl.At(o.Inputs, "message"), draft.FitName(o.Service)
	sessions := wdl.At(given, "sessionId") != nil
	if !w.Has(draft.Queues, name) {
		w.Add(draft.Queues, name, w.entry.Origin).Body = draft.Of("lock", "1m").With("sessions", sessions)
		w.Differs(nil, w.entry.Origin, name+" is a built-in queue. To use Service Bus, give it a `connection`.")
	}
	if slices.ContainsFunc(w.services, func(pair draft.Pair) bool { return pair.Key == o.Service }) {
		return
	}
	to := draft.Of("queue", name).With("id", "{{ "+azure.IDProperty+" ?? BTS.MessageID }}")
	if sessions {
		to = to.With("session", "{{ "+azure.SessionProperty+" }}")
	}
	if wdl.At(given, "label") != nil {
		to = to.With("label", "{{ "+azure.LabelProperty+" ?? '' }}")
	}
	var own draft.Map
	for _, property := range keys(azure.OwnProperties(given)) {
		own = own.With(property, fmt.Sprintf("{{ %s[%q] ?? '' }}", strings.TrimSuffix(azure.OwnPrefix, "."), property))
	}
	port := w.Add(draft.Send, name, w.entry.Origin)
	port.Body = draft.Of("to", to.With("properties", own)).With("ordered", sessions)
	put(&w.services, o.Service, port.Name)
}

var (
	headerRead = regexp.MustCompile(`(?i)trigger\w*\(\)[?.\w\[\]']*headers`)
	queryRead  = regexp.MustCompile(`(?i)queries'?\]?\??(?:\['([\w-]+)'\]|\.(\w+))`)
)

func (w *workflow) triggers() (from draft.List) {
	triggers := wdl.At(azure.Definition(w.Value), "triggers")
	for _, name := range keys(triggers) {
		var location draft.Map
		var err error
		switch trigger := wdl.At(triggers, name); strings.ToLower(wdl.TextAt(trigger, "type")) {
		case "request", "manual":
			location, err = w.request(name, trigger)
		case "recurrence":
			location, err = schedule(wdl.At(trigger, "recurrence"))
		default:
			err = fmt.Errorf("a trigger of the type %s is not supported", wdl.TextAt(trigger, "type"))
		}
		if err != nil {
			w.Open(w.entry, w.Place(name), name+": "+err.Error(), "Give the workflow a location under `from`, and remove `enabled: false`.")
		} else {
			from = append(from, location)
		}
	}
	return from
}

func (w *workflow) request(name string, trigger any) (draft.Map, error) {
	if headerRead.MatchString(w.Text()) {
		return nil, errors.New("the request's headers are read, but only its Content-Type is kept")
	}
	if strings.Contains(strings.ToLower(wdl.TextAt(trigger, "operationOptions")), "enableschemavalidation") {
		return nil, errors.New("validating the request against its schema is not supported")
	}
	responds := false
	walk(w.Value, "", func(_ string, object map[string]any) {
		responds = responds || strings.EqualFold(wdl.TextAt(object, "type"), "Response")
	})
	var query []string
	for _, read := range queryRead.FindAllStringSubmatch(w.Text(), -1) {
		query = append(query, read[1]+read[2])
	}
	route := path.Join("/", strings.ReplaceAll(w.entry.Name, " ", "-"), wdl.TextAt(trigger, "inputs", "relativePath"))
	w.Differs(w.entry, w.Place(name), "It is called at "+route+" with the token that `trestle token` prints, not at a signed URL. If it fails before it responds, the caller gets 504.")
	return draft.Of("http", route).With("method", strings.ToUpper(wdl.TextAt(trigger, "inputs", "method"))).
		With("query", draft.OneOrList(slices.Compact(slices.Sorted(slices.Values(query))))).With("reply", responds), nil
}

// schedule turns a recurrence into a cron expression, where one says the same.
func schedule(recurrence any) (draft.Map, error) {
	frequency := strings.ToLower(wdl.TextAt(recurrence, "frequency"))
	every, err := strconv.Atoi(wdl.TextAt(recurrence, "interval"))
	// A unit must divide the next one evenly.
	within := map[string]int{"minute": 60, "hour": 24, "day": 1, "week": 1, "month": 1}[frequency]
	if err != nil || every < 1 || within == 0 || within%every != 0 {
		return nil, fmt.Errorf("no cron expression runs every %s %s", wdl.TextAt(recurrence, "interval"), frequency)
	}
	start, _ := wdl.ParseTime(wdl.TextAt(recurrence, "startTime"), time.Now) // without one, periods start at midnight
	field := func(name string, otherwise int) string {
		list, _ := wdl.At(recurrence, "schedule", name).([]any)
		texts := make([]string, len(list))
		for i, item := range list {
			texts[i] = fmt.Sprintf("%.3s", strings.ToUpper(wdl.Text(item)))
		}
		return cmp.Or(strings.Join(texts, ","), strconv.Itoa(otherwise))
	}
	minute, hour := field("minutes", start.Minute()), field("hours", start.Hour())
	cron := map[string]string{
		"minute": fmt.Sprintf("%d-59/%d * * * *", start.Minute()%every, every),
		"hour":   fmt.Sprintf("%s %d-23/%d * * *", minute, start.Hour()%every, every),
		"day":    minute + " " + hour + " * * *",
		"month":  minute + " " + hour + " " + field("monthDays", start.Day()) + " * *",
		"week":   minute + " " + hour + " * * " + field("weekDays", int(start.Weekday())),
	}[frequency]
	zone, known := zones.Find(cmp.Or(wdl.TextAt(recurrence, "timeZone"), "UTC"))
	if !known {
		return nil, fmt.Errorf("the time zone %s is not known", wdl.TextAt(recurrence, "timeZone"))
	}
	return draft.Of("schedule", cron).With("zone", zone.String()), nil
}

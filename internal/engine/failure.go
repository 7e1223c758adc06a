package engine

import (
	"slices"
	"strings"
	"time"

	"trestle/internal/message"
	"trestle/internal/store"
	"trestle/internal/workflow"
)

// reportPrefix starts the properties of a failure's report, which have BizTalk's names.
const reportPrefix = "ErrorReport."

// ReportProperties are the properties that a port which routes its failures may give a report.
var ReportProperties = []string{
	reportType, reportPrefix + "FailureCode", reportPrefix + "Description", reportPrefix + "MessageType", reportPrefix + "FailureMessageID",
	reportPrefix + "ReceivePortName", reportPrefix + "InboundTransportLocation", reportPrefix + "SendPortName", reportPrefix + "OutboundTransportLocation",
}

const reportType = reportPrefix + "ErrorType"

// failureOrigin returns what a report says of a port, or nil if the port does not route its failures.
func (e *Engine) failureOrigin(key string) message.Properties {
	switch kind, name := store.SplitPort(key); kind {
	case store.ReceivePort:
		if slices.ContainsFunc(e.plan.Receive, func(p *ReceivePort) bool { return p.RouteFailures && p.Name == name }) {
			return message.Properties{}.With(reportPrefix+"ReceivePortName", name)
		}
	case store.SendPort:
		if i := slices.IndexFunc(e.plan.Send, func(p *SendPort) bool { return p.RouteFailures && p.Name == name }); i >= 0 {
			return message.Properties{}.With(reportPrefix+"SendPortName", name).With(reportPrefix+"OutboundTransportLocation", e.plan.Send[i].To.Address())
		}
	}
	return nil
}

// routeFailures publishes a report in place of each failed message that a filter wants one of. It returns the rest.
func (o *outbox) routeFailures(port string, messages []*message.Message) (rest []*message.Message) {
	if firstFailed(messages) == nil {
		return messages
	}
	origin := o.engine.failureOrigin(port)
	if origin == nil {
		return messages
	}
	reports := newRouted(message.NewBatch(o.engine.store.NewID(), port))
	for _, m := range messages {
		var readers []*subscriber
		report := o.engine.reportOf(m, origin)
		if report != nil {
			readers = o.engine.router.wantingReport(report, port)
		}
		if readers == nil {
			rest = append(rest, m)
			continue
		}
		reports.batch.Add(report)
		for _, reader := range readers {
			reports.give(report, reader)
		}
		o.noteOne(m.ID, store.Event{Kind: store.EventNote, Port: port, Stage: stageOf(m.Err), Detail: o.engine.explain(m, m.Err)})
		o.noteOne(m.ID, store.Event{Kind: store.EventReplaced, Port: port, Detail: report.ID.String()})
	}
	if len(reports.batch.Messages) > 0 {
		o.publish(reports, store.DueNew)
	}
	return rest
}

// reportOf returns nil for a message that has not failed; for a report, which could go round in a circle;
// and for the unread end of a file, whose body also holds records that were published.
func (e *Engine) reportOf(m *message.Message, origin message.Properties) *message.Message {
	if _, isReport := m.Get(reportType); m.Err == nil || isReport || m.Record.Length == message.Rest && m.Record.Offset > 0 {
		return nil
	}
	properties := slices.DeleteFunc(m.Properties(), func(p message.Property) bool {
		return workflow.IsControl(p) || slices.Contains([]string{message.MessageType, message.ReceivePortName, message.SendPortName, message.ReplyToken, message.Fault}, p.Name)
	})
	properties = append(properties, origin...).With(reportType, "FailedMessage").With(reportPrefix+"FailureCode", stageOf(m.Err)).
		With(reportPrefix+"Description", e.explain(m, m.Err)).With(reportPrefix+"FailureMessageID", m.ID.String())
	if m.Type != "" {
		properties = properties.With(reportPrefix+"MessageType", m.Type)
	}
	if _, received := origin.Get(reportPrefix + "ReceivePortName"); received {
		location, _ := m.Get(message.InboundTransportLocation)
		properties = properties.With(reportPrefix+"InboundTransportLocation", location.Text)
	}
	source := &message.Source{Name: m.Source.Name, Properties: properties, Body: m.Source.Body, ContentType: m.Source.ContentType, ReceivedAt: time.Now()}
	return &message.Message{Source: source, Body: m.Body, ContentType: m.ContentType, Parts: m.Parts, Record: m.Record}
}

// wantingReport asks only the filters that test a report's properties, since it has those of its message too.
// Archives get a report only beside another subscriber.
func (r *router) wantingReport(report *message.Message, failedPort string) (found []*subscriber) {
	for _, s := range r.all {
		tests := slices.ContainsFunc(s.filter.Uses().Names, func(name string) bool { return strings.HasPrefix(name, reportPrefix) })
		if !tests || s.key == failedPort || slices.Contains(found, s.subscriber) {
			continue
		}
		if matches, err := s.filter.Match(report); err != nil {
			return nil // the message is suspended, with its own cause
		} else if matches {
			found = append(found, s.subscriber)
		}
	}
	if !slices.ContainsFunc(found, func(s *subscriber) bool { return !s.archive }) {
		return nil
	}
	return found
}

// keepPublished notes the messages as they are before the port's steps, for the reports of those that fail.
func (d *delivery) keepPublished() {
	if !d.port.RouteFailures {
		return
	}
	d.published = map[message.ID]message.Message{}
	for _, p := range d.portions {
		for _, m := range p.messages {
			d.published[m.ID] = m.Clone()
		}
	}
}

// asPublished returns a failed message without the work of the port's steps, if that was kept.
func (d *delivery) asPublished(m *message.Message) *message.Message {
	before, kept := d.published[m.ID]
	if !kept {
		return m
	}
	before.Err = m.Err
	return &before
}

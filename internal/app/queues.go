package app

import (
	"context"
	"errors"
	"net/http"
	"net/url"

	"trestle/internal/adapter/httpin"
	"trestle/internal/adapter/queues"
	"trestle/internal/queue"
	"trestle/internal/setting"
)

func (b *builder) queues(entries setting.Named[queue.Settings]) (*queue.Set, error) {
	for _, entry := range entries {
		b.checkName(entry.Node)
		b.addPart("queue", entry.Name, true)
		b.hideSecrets(entry.Value)
		if name := entry.Value.Connection; name != "" {
			_, err := b.app.connections.Get(name, queues.Schemes...)
			b.blame(entry.Node, setting.Wrong("connection", err))
		}
	}
	return queue.NewSet(entries)
}

// QueueToken returns the token with which programs send to a queue, or receive from it.
func (a *App) QueueToken(q *queue.Queue, receive bool) (string, error) {
	given, right := q.SendToken, "+send"
	if receive {
		given, right = q.ReceiveToken, "+receive"
	}
	if given != nil {
		return *given, nil
	}
	return Token(a.Dir, q.Rules.Name+right)
}

// ServeQueues adds the HTTP API of the built-in queues, and the addresses of the relays, to a mux. Long polls end with ctx.
func (a *App) ServeQueues(ctx context.Context, mux *http.ServeMux) error {
	for _, q := range a.Plan.Queues.All {
		send, sendErr := a.QueueToken(q, false)
		receive, receiveErr := a.QueueToken(q, true)
		if err := errors.Join(sendErr, receiveErr); err != nil {
			return err
		}
		queues.Serve(ctx, mux, q, send, receive)
	}
	for name := range a.Plan.Queues.Outside {
		mux.HandleFunc("/queues/"+url.PathEscape(name)+"/", func(w http.ResponseWriter, _ *http.Request) {
			httpin.Refuse(w, http.StatusGone, "this queue is outside Trestle, on a broker")
		})
	}
	return a.serveRelays(mux)
}

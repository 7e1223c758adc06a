package queues

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/google/uuid"

	"trestle/internal/adapter/httpin"
	"trestle/internal/fault"
	"trestle/internal/queue"
	"trestle/internal/setting"
	"trestle/internal/store"
)

const longestWait = 2 * time.Minute

// api serves one built-in queue over HTTP.
type api struct {
	queue    *queue.Queue
	stopping context.Context // ends long polls
}

// Serve adds a queue's routes to a mux.
func Serve(stopping context.Context, mux *http.ServeMux, q *queue.Queue, sendToken, receiveToken string) {
	a := &api{q, stopping}
	route := func(method, path, token string, handle func(http.ResponseWriter, *http.Request) error) {
		handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if err := handle(w, r); err != nil {
				httpin.Refuse(w, statusOf(err), err.Error())
			}
		})
		mux.Handle(method+" /queues/"+url.PathEscape(q.Rules.Name)+path, httpin.RequireToken(handler, token))
	}
	route("POST", "/messages", sendToken, a.send)
	route("POST", "/messages/head", receiveToken, a.receive)
	route("DELETE", "/locks/{lock}", receiveToken, a.settle((*store.Store).Complete))
	route("POST", "/locks/{lock}/abandon", receiveToken, a.settle((*store.Store).Abandon))
	route("POST", "/locks/{lock}/dead-letter", receiveToken, a.deadLetter)
	route("POST", "/locks/{lock}/renew", receiveToken, a.renew)
	route("POST", "/sessions", receiveToken, a.acceptSession)
	route("DELETE", "/sessions/{lock}", receiveToken, a.settle((*store.Store).CloseSession))
	route("POST", "/sessions/{lock}/renew", receiveToken, a.renewSession)
	route("GET", "/sessions/{lock}/state", receiveToken, a.state)
	route("PUT", "/sessions/{lock}/state", receiveToken, a.setState)
}

func statusOf(err error) int {
	switch {
	case errors.Is(err, queue.ErrTooLarge):
		return http.StatusRequestEntityTooLarge
	case errors.Is(err, store.ErrLockLost):
		return http.StatusGone
	case errors.Is(err, store.ErrSessionLocked):
		return http.StatusConflict
	case fault.Of(err) == fault.Permanent:
		return http.StatusBadRequest
	}
	return http.StatusServiceUnavailable
}

func answer(w http.ResponseWriter, status int, value map[string]any) error {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // the caller has gone
	return nil
}

func nothing(w http.ResponseWriter, err error) error {
	if err == nil {
		w.WriteHeader(http.StatusNoContent)
	}
	return err
}

func (a *api) body(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	if r.ContentLength > int64(a.queue.MaxSize) {
		return nil, a.queue.TooLarge(r.ContentLength)
	}
	data, err := io.ReadAll(httpin.Body(w, r, int64(a.queue.MaxSize)+1))
	if len(data) > int(a.queue.MaxSize) {
		return nil, a.queue.TooLarge(int64(len(data)))
	}
	return data, fault.Permanent.Wrap(err)
}

func (a *api) send(w http.ResponseWriter, r *http.Request) (err error) {
	entry := &store.Entry{}
	if entry.Label, err = labelOf(r.Header); err != nil {
		return fault.Permanent.Wrap(err)
	}
	if entry.Body, err = a.body(w, r); err != nil {
		return err
	}
	if err := a.queue.Send(r.Context(), entry); err != nil {
		return err
	}
	return answer(w, http.StatusCreated, map[string]any{"id": entry.ID, "duplicate": entry.Sequence == 0})
}

func labelOf(header http.Header) (label store.Label, err error) {
	label.ID, label.Session, label.ContentType = cmp.Or(header.Get("Message-Id"), uuid.NewString()), header.Get("Session-Id"), header.Get("Content-Type")
	if text := header.Get("Time-To-Live"); text != "" {
		if label.Lifetime, err = setting.ParseDuration(text); err != nil {
			return label, fmt.Errorf("the header Time-To-Live: %w", err)
		}
	}
	if text := header.Get("Scheduled-At"); text != "" {
		at, err := time.Parse(time.RFC3339, text)
		if label.Enqueued = at.UnixMicro(); err != nil {
			return label, fmt.Errorf("the header Scheduled-At: %q is not a time such as 2027-01-31T09:00:00Z", text)
		}
	}
	if text := header.Get("Properties"); text != "" && json.Unmarshal([]byte(text), &label.Properties) != nil {
		return label, errors.New("the header Properties must be a JSON object of texts")
	}
	return label, nil
}

// poll repeats a try for as long as the request's wait parameter says.
func poll[T any](a *api, r *http.Request, try func() (*T, error)) (*T, error) {
	wait, err := setting.ParseDuration(cmp.Or(r.URL.Query().Get("wait"), "0s"))
	if err != nil {
		return nil, fault.Permanent.Wrap(fmt.Errorf("wait: %w", err))
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(a.stopping, cancel)()
	return queue.Await(ctx, a.queue, min(wait, longestWait), try)
}

func (a *api) receive(w http.ResponseWriter, r *http.Request) error {
	from := store.From{Dead: r.URL.Query().Has("dead"), SessionLock: r.URL.Query().Get("session")}
	if a.queue.Sessions && !from.Dead && from.SessionLock == "" {
		return fault.Permanent.Wrap(errors.New("the queue has sessions: accept one first, and give its lock as the parameter session"))
	}
	entry, err := poll(a, r, func() (*store.Entry, error) { return a.queue.Store().Receive(r.Context(), a.queue.Rules, from) })
	if entry == nil || err != nil {
		return nothing(w, err)
	}
	headers := map[string]string{
		"Content-Type": cmp.Or(entry.ContentType, "application/octet-stream"), "X-Content-Type-Options": "nosniff",
		"Message-Id": entry.ID, "Session-Id": entry.Session, "Lock-Token": entry.Lock, "Locked-Until": stamp(entry.LockedUntil),
		"Delivery-Count": strconv.Itoa(entry.Deliveries), "Sequence-Number": strconv.FormatInt(entry.Sequence, 10),
		"Enqueued-At": stamp(time.UnixMicro(entry.Enqueued)), "Dead-Letter-Reason": entry.Reason, "Dead-Letter-Description": entry.Description,
	}
	if len(entry.Properties) > 0 {
		encoded, _ := json.Marshal(entry.Properties) // texts always encode
		headers["Properties"] = string(encoded)
	}
	for name, value := range headers {
		if value != "" {
			w.Header().Set(name, value)
		}
	}
	_, _ = w.Write(entry.Body) // if the caller has gone, the lock lapses
	return nil
}

func stamp(at time.Time) string { return at.UTC().Format(time.RFC3339Nano) }

func (a *api) settle(how func(*store.Store, context.Context, store.Queue, string) error) func(http.ResponseWriter, *http.Request) error {
	return func(w http.ResponseWriter, r *http.Request) error {
		defer a.queue.Announce()
		return nothing(w, how(a.queue.Store(), r.Context(), a.queue.Rules, r.PathValue("lock")))
	}
}

func (a *api) deadLetter(w http.ResponseWriter, r *http.Request) error {
	defer a.queue.Announce()
	query := r.URL.Query()
	return nothing(w, a.queue.Store().DeadLetter(r.Context(), a.queue.Rules, r.PathValue("lock"),
		fmt.Sprintf("%.256s", cmp.Or(query.Get("reason"), "DeadLetteredByReceiver")), fmt.Sprintf("%.4096s", query.Get("description"))))
}

func (a *api) renew(w http.ResponseWriter, r *http.Request) error {
	until, err := a.queue.Store().Renew(r.Context(), a.queue.Rules, r.PathValue("lock"))
	if err != nil {
		return err
	}
	return answer(w, http.StatusOK, map[string]any{"locked_until": stamp(until)})
}

func (a *api) acceptSession(w http.ResponseWriter, r *http.Request) error {
	if !a.queue.Sessions {
		return fault.Permanent.Wrap(errors.New("the queue has no sessions"))
	}
	var id *string
	if named := r.URL.Query().Get("id"); named != "" {
		id = &named
	}
	session, err := poll(a, r, func() (*store.Session, error) { return a.queue.Store().AcceptSession(r.Context(), a.queue.Rules, id) })
	return answerSession(w, session, err)
}

func (a *api) renewSession(w http.ResponseWriter, r *http.Request) error {
	session, err := a.queue.Store().RenewSession(r.Context(), a.queue.Rules, r.PathValue("lock"))
	return answerSession(w, session, err)
}

func answerSession(w http.ResponseWriter, session *store.Session, err error) error {
	if session == nil || err != nil {
		return nothing(w, err)
	}
	return answer(w, http.StatusOK, map[string]any{"session": session.ID, "lock": session.Lock, "locked_until": stamp(session.LockedUntil)})
}

func (a *api) state(w http.ResponseWriter, r *http.Request) error {
	state, err := a.queue.Store().SessionState(r.Context(), a.queue.Rules, r.PathValue("lock"))
	if err == nil {
		w.Header().Set("Content-Type", "application/octet-stream")
		_, _ = w.Write(state) // the caller has gone
	}
	return err
}

func (a *api) setState(w http.ResponseWriter, r *http.Request) error {
	state, err := a.body(w, r)
	if err == nil {
		err = a.queue.Store().SetSessionState(r.Context(), a.queue.Rules, r.PathValue("lock"), state)
	}
	return nothing(w, err)
}

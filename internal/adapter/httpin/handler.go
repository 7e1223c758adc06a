package httpin

import (
	"bytes"
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"trestle/internal/adapter"
	"trestle/internal/message"
)

const (
	// silence is how long a sender may stop in the middle of a body.
	silence    = 30 * time.Second
	longestKey = 255
)

// RequireToken passes on only requests that bear the token.
func RequireToken(next http.Handler, token string) http.Handler {
	want := sha256.Sum256([]byte(token))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		got := sha256.Sum256([]byte(strings.TrimSpace(given)))
		if !strings.EqualFold(scheme, "Bearer") || subtle.ConstantTimeCompare(got[:], want[:]) != 1 {
			w.Header().Set("WWW-Authenticate", "Bearer")
			Refuse(w, http.StatusUnauthorized, "this address needs the header Authorization: Bearer and its token")
			return
		}
		next.ServeHTTP(w, r)
	})
}

func requirePassword(next http.Handler, user, password string) http.Handler {
	want := sha256.Sum256([]byte(user + ":" + password))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		if got := sha256.Sum256([]byte(user + ":" + password)); subtle.ConstantTimeCompare(got[:], want[:]) != 1 {
			w.Header().Set("WWW-Authenticate", `Basic realm="Trestle", charset="UTF-8"`)
			Refuse(w, http.StatusUnauthorized, "this address needs a user name and password")
			return
		}
		next.ServeHTTP(w, r)
	})
}

var jsonType = []string{"application/json"}

// Refuse answers with a status and its cause, as JSON.
func Refuse(w http.ResponseWriter, status int, cause string) {
	w.Header()["Content-Type"] = jsonType
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(map[string]string{"error": cause}) // the caller has gone
}

// dialect is how a caller is answered: plainly, or in SOAP.
type dialect interface {
	refuse(w http.ResponseWriter, status int, cause string)
	acknowledge(w http.ResponseWriter, outcome *adapter.Outcome)
	reply(w http.ResponseWriter, m *message.Message, status int)
}

type plain struct{}

func (plain) refuse(w http.ResponseWriter, status int, cause string) { Refuse(w, status, cause) }

func (plain) acknowledge(w http.ResponseWriter, outcome *adapter.Outcome) {
	w.Header()["Content-Type"] = jsonType
	w.WriteHeader(http.StatusAccepted)
	_, _ = w.Write(acknowledgement(outcome)) // the caller has gone
}

func (plain) reply(w http.ResponseWriter, m *message.Message, status int) {
	w.Header().Set("Content-Type", m.MediaType())
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_, _ = io.Copy(w, m.Body.Open()) // likewise
}

type handler struct {
	*location
	intake adapter.Intake
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	arrival := &adapter.Arrival{
		Name: r.URL.Path, ContentType: r.Header.Get("Content-Type"), Properties: h.properties(r),
		Key: r.Header.Get("Idempotency-Key"), KeyLifetime: h.Remember, Refusable: true, WantsReply: h.Reply,
	}
	var caller dialect = plain{}
	if h.SOAP {
		caller = newSOAPCall(r)
	}
	if status, cause := h.screen(r, arrival.Key); status != 0 {
		caller.refuse(w, status, cause)
		return
	}
	ctx, body := r.Context(), watch(w, r, int64(h.MaxSize))
	if h.Reply {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, h.Timeout)
		defer cancel()
	}
	err := readBody(arrival, body, r.ContentLength)
	if call, ok := caller.(*soapCall); ok && err == nil {
		err = call.open(r, arrival)
	}
	if err == nil {
		err = h.intake.Take(ctx, arrival)
	}
	_, tooLarge := errors.AsType[*http.MaxBytesError](body.err)
	switch {
	case tooLarge:
		caller.refuse(w, http.StatusRequestEntityTooLarge, h.tooLarge())
	case body.err != nil:
		caller.refuse(w, http.StatusBadRequest, "the body was cut off: "+body.err.Error())
	case err != nil:
		w.Header().Set("Retry-After", "5")
		caller.refuse(w, http.StatusServiceUnavailable, "the request was not stored: "+h.env.Connections.Redact(err.Error()))
	default:
		h.answer(w, caller, &arrival.Outcome)
	}
}

// screen refuses what can be refused without reading the body.
func (h *handler) screen(r *http.Request, key string) (status int, cause string) {
	switch encoding := r.Header.Get("Content-Encoding"); {
	case r.ContentLength > int64(h.MaxSize):
		return http.StatusRequestEntityTooLarge, h.tooLarge()
	case len(key) > longestKey:
		return http.StatusBadRequest, fmt.Sprintf("an Idempotency-Key has at most %d bytes", longestKey)
	case encoding != "" && encoding != "identity":
		return http.StatusUnsupportedMediaType, "send the body without a Content-Encoding"
	}
	return 0, ""
}

func (h *handler) tooLarge() string {
	return fmt.Sprintf("the body is larger than this location's max_size, %s", h.MaxSize)
}

func (h *handler) properties(r *http.Request) (properties message.Properties) {
	for _, name := range h.Query {
		if query := r.URL.Query(); query.Has(name) {
			properties = properties.With(name, query.Get(name))
		}
	}
	for _, name := range h.wildcards {
		properties = properties.With(name, r.PathValue(name))
	}
	for _, name := range h.Headers {
		if value := r.Header.Get(name); value != "" {
			properties = properties.With("HTTP."+strings.ReplaceAll(name, "-", ""), value)
		}
	}
	return properties
}

// readBody loads a small body, and leaves a large one as a stream.
func readBody(arrival *adapter.Arrival, body io.Reader, length int64) error {
	if length > adapter.SmallArrival {
		arrival.Stream = body
		return nil
	}
	if length >= 0 {
		arrival.Data = make([]byte, length)
		_, err := io.ReadFull(body, arrival.Data)
		return err
	}
	head, err := io.ReadAll(io.LimitReader(body, adapter.SmallArrival+1))
	if len(head) > adapter.SmallArrival {
		arrival.Stream = io.MultiReader(bytes.NewReader(head), body)
	} else {
		arrival.Data = head
	}
	return err
}

// watchedBody gives up on a sender that falls silent, and remembers whether a failure was the sender's.
type watchedBody struct {
	from    io.Reader
	control *http.ResponseController
	err     error
}

func watch(w http.ResponseWriter, r *http.Request, limit int64) *watchedBody {
	return &watchedBody{from: http.MaxBytesReader(w, r.Body, limit), control: http.NewResponseController(w)}
}

// Body reads a request's body up to a limit, and gives up on a sender that falls silent.
func Body(w http.ResponseWriter, r *http.Request, limit int64) io.Reader { return watch(w, r, limit) }

func (b *watchedBody) Read(into []byte) (int, error) {
	// Both calls fail only where the connection has no deadlines to set.
	_ = b.control.SetReadDeadline(time.Now().Add(silence))
	n, err := b.from.Read(into)
	if errors.Is(err, io.EOF) {
		_ = b.control.SetReadDeadline(time.Time{})
	} else if err != nil {
		b.err = err
	}
	return n, err
}

func (h *handler) answer(w http.ResponseWriter, caller dialect, outcome *adapter.Outcome) {
	switch {
	case outcome.Refusal != nil:
		caller.refuse(w, http.StatusUnprocessableEntity, outcome.Refusal.Error())
	case outcome.Reply != nil:
		status := http.StatusOK
		if value, given := outcome.Reply.Get(h.Status); given {
			if status, _ = strconv.Atoi(value.Text); status < 200 || status > 599 {
				caller.refuse(w, http.StatusInternalServerError, fmt.Sprintf("the reply's %s is not a status from 200 to 599", h.Status))
				return
			}
		}
		caller.reply(w, outcome.Reply, status)
	case h.Reply && !outcome.Duplicate:
		caller.refuse(w, http.StatusGatewayTimeout, "the request is stored, but no reply came in time")
	default:
		caller.acknowledge(w, outcome)
	}
}

func acknowledgement(outcome *adapter.Outcome) []byte {
	switch {
	case outcome.Duplicate:
		return []byte(`{"duplicate":true}` + "\n")
	case outcome.Accepted == 0:
		return []byte(`{"stored":true}` + "\n")
	}
	return fmt.Appendf(make([]byte, 0, 96), `{"id":"%s","accepted":%d,"suspended":%d}`+"\n", outcome.First.String(), outcome.Accepted, outcome.Suspended)
}

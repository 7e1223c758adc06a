// Package httpin is the http location: requests to the shared listener become arrivals.
package httpin

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"trestle/internal/adapter"
	"trestle/internal/message"
	"trestle/internal/setting"
)

// Settings declares an http location.
type Settings struct {
	Path     string        `key:"http" required:"true" help:"Takes requests at this path of the listener. A segment written {Name} matches anything and becomes the property Name. The answer is 202 once the request is stored, or 422 and the cause if no record is accepted."`
	Method   string        `key:"method" default:"POST" oneof:"POST PUT PATCH GET DELETE" help:"The method of the requests."`
	Auth     string        `key:"auth" default:"bearer" oneof:"bearer basic none" help:"With bearer, a request needs the header Authorization: Bearer and the token. With basic, it needs user and password. With none, anyone who can reach the listener may call."`
	Token    *string       `key:"token" secret:"true" help:"The token. Without one Trestle generates it, and the token command prints it."`
	User     string        `key:"user" help:"The user name, for auth: basic."`
	Password string        `key:"password" secret:"true" help:"Its password."`
	SOAP     bool          `key:"soap" help:"Requests are SOAP 1.1 or 1.2. The element in the Body arrives, with the action as WCF.Action, and replies and refusals go back in an envelope."`
	MaxSize  setting.Size  `key:"max_size" default:"100MiB" help:"A larger body is refused with 413."`
	Remember time.Duration `key:"remember" default:"24h" help:"For how long a request that repeats an Idempotency-Key is acknowledged and dropped."`
	Headers  []string      `key:"headers" help:"Request headers to keep, each as the property HTTP.Name with its hyphens removed."`
	Query    []string      `key:"query" help:"Query parameters to keep, each as the property of its name."`
	Reply    bool          `key:"reply" help:"Answer 200 with the reply of the send port or workflow that gets the message."`
	Status   string        `key:"status" default:"HTTP.StatusCode" help:"The property of the reply that gives another status than 200, if the reply has it."`
	Timeout  time.Duration `key:"timeout" default:"1m" help:"How long a caller waits for that reply before it is answered 504."`
}

type location struct {
	*Settings
	env       *adapter.Env
	wildcards []string
}

var wildcard = regexp.MustCompile(`\{(\w+)(?:\.\.\.)?\}`)

// Build implements adapter.SourceSettings.
func (s *Settings) Build(env *adapter.Env) (adapter.Source, error) {
	switch {
	case !strings.HasPrefix(s.Path, "/"):
		return nil, setting.Wrong("http", fmt.Errorf("%q must start with a slash", s.Path))
	case s.Token != nil && s.Auth != "bearer":
		return nil, setting.Wrong("token", fmt.Errorf("auth: %s would ignore it", s.Auth))
	case s.Auth == "basic" && (s.User == "" || s.Password == "" || strings.Contains(s.User, ":")):
		return nil, setting.Wrong("auth", errors.New("basic needs a user, without a colon, and a password"))
	case s.Auth != "basic" && s.User+s.Password != "":
		return nil, errors.New("user and password need `auth: basic`")
	case s.Token != nil && *s.Token == "":
		return nil, setting.Wrong("token", errors.New("it is empty"))
	}
	l := &location{Settings: s, env: env}
	for _, match := range wildcard.FindAllStringSubmatch(s.Path, -1) {
		l.wildcards = append(l.wildcards, match[1])
	}
	return l, nil
}

func (l *location) Address() string { return l.Path }
func (l *location) Close() error    { return nil }

func (l *location) Pattern() string {
	if strings.HasSuffix(l.Path, "/") {
		return l.Method + " " + l.Path + "{$}"
	}
	return l.Method + " " + l.Path
}

// GeneratesToken reports whether the location is guarded by its port's generated token.
func (l *location) GeneratesToken() bool { return l.Auth == "bearer" && l.Token == nil }

func (l *location) Handler(in adapter.Intake) (http.Handler, error) {
	h := &handler{location: l, intake: in}
	switch {
	case l.Auth == "none":
		// Without a token, any web page that the operator opens could post here.
		return http.NewCrossOriginProtection().Handler(h), nil
	case l.Auth == "basic": // a browser that has once been given the password sends it for any page
		return http.NewCrossOriginProtection().Handler(requirePassword(h, l.User, l.Password)), nil
	case l.Token != nil:
		return RequireToken(h, *l.Token), nil
	}
	token, err := l.env.Token()
	return RequireToken(h, token), err
}

// Declares tells `check` of the properties that requests get.
func (l *location) Declares() map[string]message.Kind {
	kinds := map[string]message.Kind{}
	for _, name := range slices.Concat(l.wildcards, l.Query) {
		kinds[name] = message.Text
	}
	return kinds
}

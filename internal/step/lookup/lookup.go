// Package lookup is the step that sets properties from a database query.
package lookup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"trestle/internal/conn"
	"trestle/internal/database"
	"trestle/internal/fault"
	"trestle/internal/message"
	"trestle/internal/setting"
	"trestle/internal/step"
)

// Settings declares a `lookup` step.
type Settings struct {
	Query      string        `key:"lookup" required:"true" help:"Sets properties from the one row of a query. :Name stands for the property of that name."`
	Connection string        `key:"connection" required:"true" help:"The database."`
	Into       []string      `key:"into" help:"The properties to set, one for each column. Without it they are named as the columns are. NULL sets none."`
	Missing    []string      `key:"missing" help:"The values to use when there is no row. Without it the message is suspended."`
	Cache      time.Duration `key:"cache" default:"1m" help:"How long a row is remembered; 0s for not at all. The lack of a row is never remembered."`
	Memory     setting.Size  `key:"memory" default:"32MiB" help:"The most that the cache may hold."`
	database.ParameterTypes
}

// Build implements step.Settings.
func (s *Settings) Build(env *step.Env) (step.Step, error) {
	c, err := env.Connections.Get(s.Connection, database.Schemes...)
	if err != nil {
		return nil, setting.Wrong("connection", err)
	}
	statement, err := database.Compile(c, s.Query)
	if err != nil {
		return nil, setting.Wrong("lookup", err)
	}
	if err := s.Declare(statement); err != nil {
		return nil, err
	}
	l := &lookup{c: c, statement: statement, into: s.Into, cache: newCache(s.Cache, int(s.Memory))}
	if s.Missing != nil && len(s.Missing) != len(s.Into) {
		return nil, setting.Wrong("missing", errors.New("give one value for each property under into"))
	}
	for i, text := range s.Missing {
		l.missing = l.missing.With(s.Into[i], text)
	}
	return l, nil
}

type lookup struct {
	c         *conn.Connection
	statement *database.Statement
	into      []string
	missing   message.Properties
	cache     *cache
}

// miss is a key that the cache lacks, with the places of the messages that have it.
type miss struct {
	key    string
	args   []any
	places []int
	result database.Result
}

// Declares implements step.Declarer.
func (l *lookup) Declares() map[string]message.Kind {
	declared := map[string]message.Kind{}
	for _, name := range l.into {
		declared[name] = step.Unknown
	}
	return declared
}

// Check tries the connection, for `check --connect`.
func (l *lookup) Check(ctx context.Context) error { return database.Check(ctx, l.c) }

// Run sets nothing until it has all the answers, so that it can be repeated even if it sets one of its own parameters.
func (l *lookup) Run(ctx context.Context, messages []*message.Message) error {
	found := make([]message.Properties, len(messages))
	misses := l.fromCache(messages, found)
	if len(misses) > 0 {
		if err := l.ask(ctx, messages, misses, found); err != nil {
			return err
		}
	}
	for i, m := range messages {
		m.Own = append(m.Own, found[i]...)
	}
	return nil
}

func (l *lookup) fromCache(messages []*message.Message, found []message.Properties) (misses []*miss) {
	var byKey map[string]*miss
	now := l.cache.lock()
	defer l.cache.unlock()
	for i, m := range messages {
		key := l.key(m)
		var hit bool
		if found[i], hit = l.cache.get(key, now); hit {
			continue
		}
		if byKey == nil {
			byKey = map[string]*miss{}
		}
		asked := byKey[key]
		if asked == nil {
			asked = &miss{key: key, result: database.Result{Limit: 2}}
			if asked.args, m.Err = l.arguments(m); m.Err != nil {
				continue
			}
			byKey[key], misses = asked, append(misses, asked)
		}
		asked.places = append(asked.places, i)
	}
	return misses
}

func (l *lookup) key(m *message.Message) (key string) {
	const absent = "\xff" // which is not text
	for _, name := range l.statement.Parameters {
		value, ok := m.Get(name)
		if !ok {
			value.Text = absent
		}
		if len(l.statement.Parameters) == 1 {
			return value.Text
		}
		key += strconv.Itoa(len(value.Text)) + ":" + value.Text
	}
	return key
}

func (l *lookup) arguments(m *message.Message) (args []any, err error) {
	args = make([]any, len(l.statement.Parameters))
	for i, name := range l.statement.Parameters {
		presence := database.Absent
		value, ok := m.Get(name)
		if ok {
			presence = database.Present
		}
		if args[i], err = l.statement.Argument(name, value, presence); err != nil {
			return nil, err
		}
	}
	return args, nil
}

func (l *lookup) ask(ctx context.Context, messages []*message.Message, misses []*miss, found []message.Properties) error {
	args := make([][]any, len(misses))
	for i, asked := range misses {
		args[i] = asked.args
	}
	var rejections database.Rejections
	err := database.Use(ctx, l.c, func(s *database.Session) (err error) {
		rejections, err = s.QueryEach(ctx, l.statement.Text, args, func(i int) database.Sink { return &misses[i].result })
		return err
	})
	if err != nil {
		return err
	}
	now := l.cache.lock()
	defer l.cache.unlock()
	for i, asked := range misses {
		properties, err := l.answer(&asked.result, rejections[i])
		if err != nil {
			err = fault.Permanent.Wrap(fmt.Errorf("%w, for %s", err, l.parameters(messages[asked.places[0]])))
		} else if len(asked.result.Rows) > 0 {
			l.cache.put(asked.key, properties, now)
		}
		for _, place := range asked.places {
			found[place], messages[place].Err = properties, err
		}
	}
	return nil
}

func (l *lookup) answer(result *database.Result, rejection error) (message.Properties, error) {
	switch {
	case rejection != nil:
		return nil, rejection
	case len(result.Rows) == 0 && l.missing != nil:
		return l.missing, nil
	case len(result.Rows) == 0:
		return nil, fmt.Errorf("%s has no row", l.c.Name)
	case len(result.Rows) > 1:
		return nil, fmt.Errorf("%s has more than one row", l.c.Name)
	case l.into != nil && len(l.into) != len(result.Fields):
		return nil, fmt.Errorf("the query gives %d columns, and `into` names %d", len(result.Fields), len(l.into))
	}
	properties := make(message.Properties, 0, len(result.Fields))
	for i, field := range result.Fields {
		if l.into != nil {
			field.Name = l.into[i]
		}
		if cell := result.Rows[0][i]; !cell.Null {
			properties = append(properties, message.Property{Name: field.Name, Value: field.Value(cell)})
		}
	}
	return properties, nil
}

func (l *lookup) parameters(m *message.Message) string {
	described := []string{}
	for _, name := range l.statement.Parameters {
		value, _ := m.Get(name)
		if value.Kind == message.Secret {
			value.Text = "***"
		}
		described = append(described, fmt.Sprintf("%s = %.80q", name, value.Text))
	}
	return cmp.Or(strings.Join(slices.Compact(described), ", "), "the query")
}

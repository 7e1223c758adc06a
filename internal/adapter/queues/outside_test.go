package queues

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"pgregory.net/rapid"

	"trestle/internal/adapter"
	"trestle/internal/adapter/adaptertest"
	"trestle/internal/fault"
	"trestle/internal/message"
	"trestle/internal/testserver"
)

type standIn struct {
	port        string
	certificate testserver.Certificate
}

var (
	servers    testserver.Shared
	rabbitPort = testserver.Once(&servers, func(t testing.TB) string { return testserver.RabbitMQ(t, 60) })
	busServer  = testserver.Once(&servers, func(t testing.TB) standIn {
		certificate := testserver.NewCertificate(t)
		return standIn{testserver.ServiceBus(t, certificate), certificate}
	})
	rabbitQueues atomic.Int64
)

func TestMain(m *testing.M) {
	defer servers.Stop()
	m.Run()
}

// broker is an empty queue.
type broker struct{ connection, queue, wait string }

func onRabbit(t *testing.T) broker {
	return broker{"amqp://guest:guest@127.0.0.1:" + rabbitPort(t) + "/queues", fmt.Sprint("q", rabbitQueues.Add(1)), "50ms"}
}

func onStandIn(t *testing.T, kind string) broker {
	s := busServer(t)
	return broker{fmt.Sprintf("{url: 'Endpoint=sb://127.0.0.1:%s/;SharedAccessKeyName=test;SharedAccessKey=%s', trust: '%s'}",
		s.port, testserver.BusKey, s.certificate.File), kind + strings.ToLower(rand.Text()), "50ms"}
}

// onBus uses a real namespace, with the queues trestle-plain and trestle-sessions, when TRESTLE_TEST_SERVICEBUS holds its connection string.
func onBus(t *testing.T, kind string) broker {
	namespace := os.Getenv("TRESTLE_TEST_SERVICEBUS")
	if namespace == "" {
		return onStandIn(t, kind)
	}
	b := broker{"'" + namespace + "'", "trestle-" + kind, "3s"}
	l := adaptertest.NewLocation(t, b.from(fmt.Sprint(", sessions: ", kind == "sessions")))
	l.Drain()
	testserver.Must(t, l.Source.Close())
	return b
}

func (b broker) to(more string) adaptertest.Setup {
	return adaptertest.Setup{Connections: "c: " + b.connection, Kind: &Destination{}, Entry: "{queue: " + b.queue + ", connection: c" + more + "}"}
}

func (b broker) from(more string) adaptertest.Setup {
	setup := b.to(", wait: " + b.wait + more)
	setup.Kind = &Source{}
	return setup
}

// drain empties the queue up to a last message of its own, and returns the bodies before that.
func (b broker) drain(t *testing.T) []string {
	adaptertest.NewPort(t, b.to("")).MustSend(adaptertest.Message("last"))
	l := adaptertest.NewLocation(t, b.from(""))
	for count := 1; !slices.Contains(l.Bodies(), "last"); count++ {
		await(t, l, count)
	}
	testserver.Must(t, l.Source.Close())
	return slices.DeleteFunc(l.Bodies(), func(body string) bool { return body == "last" })
}

// patient is a source that says More until it has completed all that owed lists for its queue, however slow the broker is.
type patient struct{ Source }

var owed sync.Map // of *atomic.Int64

type patientPoller struct {
	adapter.Poller
	owed *atomic.Int64
}

func (p *patient) Build(env *adapter.Env) (adapter.Source, error) {
	source, err := p.Source.Build(env)
	count, _ := owed.Load(p.Queue)
	return patientPoller{source.(adapter.Poller), count.(*atomic.Int64)}, err
}

type counting struct {
	adapter.Intake
	count int64
}

func (c *counting) Take(ctx context.Context, arrivals ...*adapter.Arrival) error {
	c.count += int64(len(arrivals))
	return c.Intake.Take(ctx, arrivals...)
}

func (p patientPoller) Poll(ctx context.Context, in adapter.Intake) (adapter.Round, error) {
	taken := &counting{Intake: in}
	round, err := p.Poller.Poll(ctx, taken)
	if err == nil && p.owed.Add(-taken.count) > 0 {
		round.More = true
	}
	return round, err
}

// await polls until so many messages have arrived.
func await(t *testing.T, l *adaptertest.Location, count int) {
	for deadline := time.Now().Add(time.Minute); len(l.Arrivals()) < count; l.Drain() {
		if time.Now().After(deadline) {
			t.Fatalf("only %q arrived", l.Bodies())
		}
	}
}

func eachBroker(t *testing.T, test func(t *testing.T, prepare func(*testing.T) broker)) {
	t.Run("RabbitMQ", func(t *testing.T) {
		t.Parallel()
		test(t, onRabbit)
	})
	t.Run("Service Bus", func(t *testing.T) {
		t.Parallel()
		test(t, func(t *testing.T) broker { return onBus(t, "plain") })
	})
}

func TestBrokersConform(t *testing.T) {
	eachBroker(t, func(t *testing.T, prepare func(*testing.T) broker) {
		adaptertest.Source(t, func(t *testing.T) adaptertest.SourceRig {
			b := prepare(t)
			port, setup, count := adaptertest.NewPort(t, b.to("")), b.from(""), new(atomic.Int64)
			setup.Kind = &patient{}
			owed.Store(b.queue, count)
			return adaptertest.SourceRig{
				Setup: setup,
				Add: func(_, text string) {
					count.Add(1)
					port.MustSend(adaptertest.Message(text))
				},
				Waiting: func() int { return int(count.Load()) },
			}
		})
		adaptertest.Destination(t, func(t *testing.T) adaptertest.DestinationRig {
			b := prepare(t)
			return adaptertest.DestinationRig{
				Setup: b.to(""), InOrder: true,
				Message: func(text string) *message.Message { return adaptertest.Message(text) },
				Bad:     func() *message.Message { return adaptertest.Message(strings.Repeat("x", 2<<20)) },
				Arrived: func() []string { return b.drain(t) },
			}
		})
	})
}

func TestAMessageKeepsItsIdAndLabelsAndARepeatIsDropped(t *testing.T) {
	eachBroker(t, func(t *testing.T, prepare func(*testing.T) broker) {
		b := prepare(t)
		port := adaptertest.NewPort(t, b.to(", label: paid, correlation: '{{ Order }}', properties: {Region: north}"))
		m, other := adaptertest.Message(`{"a":1}`, "Order", "7"), adaptertest.Message(`{"a":2}`, "Order", "7")
		m.ContentType, other.ID = "application/json", m.ID
		port.MustSend(m, m, other)
		l := adaptertest.NewLocation(t, b.from(""))
		await(t, l, 2)
		testserver.Must(t, l.Source.Close())
		adaptertest.Equal(t, "not completed", b.drain(t))
		adaptertest.Equal(t, "bodies", l.Bodies(), `{"a":1}`, `{"a":2}`)
		got := []string{l.Arrivals()[0].ContentType}
		for _, name := range []string{"SBMessaging.MessageId", "SBMessaging.Label", "SBMessaging.CorrelationId", "Queue.Region", "SBMessaging.DeliveryCount"} {
			value, _ := l.Arrivals()[0].Properties.Get(name)
			got = append(got, value.Text)
		}
		adaptertest.Equal(t, "labels", got, "application/json", m.ID.String(), "paid", "7", "north", "1")
	})
}

func TestAnOversizeMessageIsHeldWithItsSize(t *testing.T) {
	eachBroker(t, func(t *testing.T, prepare func(*testing.T) broker) {
		b := prepare(t)
		part := strings.Repeat("p", 100_000)
		results := adaptertest.NewPort(t, b.to("")).Send(
			adaptertest.Message(part), adaptertest.Message(part), adaptertest.Message(part), adaptertest.Message(strings.Repeat("x", 2_000_000)))
		if err := results[3]; cmp.Or(results[:3]...) != nil || fault.Of(err) != fault.Permanent || !strings.Contains(err.Error(), "2000000 bytes") {
			t.Fatal(results)
		}
		await(t, adaptertest.NewLocation(t, b.from("")), 3)
	})
}

func TestAMissingQueueOrAWrongKeyMakesThePortWait(t *testing.T) {
	rabbit, bus := onRabbit(t), onStandIn(t, "plain")
	for _, b := range []broker{
		{rabbit.connection, "missing", "1s"}, {strings.Replace(rabbit.connection, ":guest", ":wrong", 1), rabbit.queue, "1s"},
		{bus.connection, "missing", "1s"}, {strings.Replace(bus.connection, testserver.BusKey, "wrong", 1), bus.queue, "1s"},
		{strings.Split(bus.connection, ", trust")[0] + "}", bus.queue, "1s"},
	} {
		_, sending := adaptertest.NewPort(t, b.to("")).Try(adaptertest.Message("a"))
		_, receiving := adaptertest.NewLocation(t, b.from("")).Poll()
		if !fault.Of(sending).Waits() || !fault.Of(receiving).Waits() || strings.Contains(b.connection, ":wrong") && fault.Of(sending) != fault.Refused {
			t.Errorf("%v: %v; %v", b, sending, receiving)
		}
	}
}

func TestSessionsKeepTheirOrder(t *testing.T) {
	b := onBus(t, "sessions")
	var messages []*message.Message
	want := map[string][]string{}
	for i := range 330 {
		session := fmt.Sprint("s", i/110*(i%7/6))
		messages, want[session] = append(messages, adaptertest.Message(fmt.Sprint(i), "S", session)), append(want[session], fmt.Sprint(i))
	}
	port := adaptertest.NewPort(t, b.to(", session: '{{ S }}'"))
	port.MustSend(messages...)
	if err := port.Send(adaptertest.Message("none", "S", ""))[0]; fault.Of(err) != fault.Permanent {
		t.Errorf("without a session: %v", err)
	}
	l := adaptertest.NewLocation(t, b.from(", sessions: true"))
	await(t, l, len(messages))
	got := map[string][]string{}
	for _, arrival := range l.Arrivals() {
		session, _ := arrival.Properties.Get("SBMessaging.SessionId")
		got[session.Text] = append(got[session.Text], string(arrival.Data))
	}
	for session := range want {
		adaptertest.Equal(t, session, got[session], want[session]...)
	}
}

func TestEachSubscriptionGetsAMessageOnceItsTimeHasCome(t *testing.T) {
	b := onStandIn(t, "topic")
	adaptertest.NewPort(t, b.to(", at: '{{ At }}'")).MustSend(
		adaptertest.Message("later", "At", "2999-01-01T00:00:00Z"), adaptertest.Message("due", "At", "2020-01-01T00:00:00Z"))
	for _, subscription := range []string{"a", "b"} {
		l := adaptertest.NewLocation(t, b.from(", subscription: "+subscription))
		await(t, l, 1)
		adaptertest.Equal(t, subscription, l.Bodies(), "due")
	}
}

func TestALinkThatWentDeafIsRebuilt(t *testing.T) {
	direct := onRabbit(t)
	proxy := testserver.NewProxy(t, rabbitPort(t))
	b := direct
	b.connection = strings.Replace(b.connection, rabbitPort(t), proxy.Port, 1)
	l := adaptertest.NewLocation(t, b.from(""))
	l.Drain()
	var swallowed atomic.Bool
	proxy.Set(func(fromClient bool, data []byte) ([]byte, bool) {
		if !fromClient && proxy.Accepted.Load() == 1 && strings.Contains(string(data), "unheard") {
			swallowed.Store(true)
			return nil, true
		}
		return data, true
	})
	adaptertest.NewPort(t, direct.to("")).MustSend(adaptertest.Message("unheard"))
	for !swallowed.Load() {
		l.Drain()
	}
	adaptertest.Equal(t, "while deaf", l.Bodies())
	l.Source.(*outsideSource).heard = time.Now().Add(-time.Hour)
	await(t, l, 1)
}

func TestServiceBusTakesEntraID(t *testing.T) {
	s := busServer(t)
	entra := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		base := "https://" + r.Host + "/tenant"
		answer := map[string]any{"token_endpoint": base + "/token", "authorization_endpoint": base + "/authorize", "issuer": base + "/v2.0"}
		if r.FormValue("client_secret") == "hush-hush" && strings.Contains(r.FormValue("scope"), "https://servicebus.azure.net/") {
			answer = map[string]any{"access_token": testserver.BusToken, "expires_in": 3600, "token_type": "Bearer"}
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(answer)
	}))
	entra.TLS = &tls.Config{Certificates: []tls.Certificate{s.certificate.TLS}}
	entra.StartTLS()
	defer entra.Close()
	b := onStandIn(t, "plain")
	b.connection = fmt.Sprintf("{url: 'sb://127.0.0.1:%s', trust: '%s', auth: entra, tenant: tenant, authority: '%s', user: app, password: hush-hush}",
		s.port, s.certificate.File, entra.URL)
	adaptertest.NewPort(t, b.to("")).MustSend(adaptertest.Message("signed"))
	await(t, adaptertest.NewLocation(t, b.from("")), 1)
}

const legacyString = "@\x06string\x083http://schemas.microsoft.com/2003/10/Serialization/"

func TestTheWrapperOfOldDotNetSendersIsRemoved(t *testing.T) {
	long := strings.Repeat("é", 200)
	b := onBus(t, "plain")
	port := adaptertest.NewPort(t, b.to(""))
	cut := legacyString + "\x99\x09short"
	for _, body := range []string{legacyString + "\x99\x07{\"a\":1}", legacyString + "\x9a\x90\x01" + long + "\x01", legacyString + "\xb7\x04h\x00i\x00", cut, "@home"} {
		port.MustSend(adaptertest.Message(body))
	}
	l := adaptertest.NewLocation(t, b.from(""))
	await(t, l, 5)
	adaptertest.Equal(t, "bodies", l.Bodies(), `{"a":1}`, long, "hi", cut, "@home")
}

func TestAnyTextComesOutOfItsWrapperAndACutOneStaysIn(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringN(0, 60, 255).Draw(t, "text")
		wrapped := append([]byte(legacyString+"\x99"), append([]byte{byte(len(text))}, text...)...)
		cut := wrapped[:rapid.IntRange(0, len(wrapped)-1).Draw(t, "cut")]
		if string(unwrapLegacy(wrapped)) != text || string(unwrapLegacy(cut)) != string(cut) {
			t.Fatalf("%q, %q", unwrapLegacy(wrapped), unwrapLegacy(cut))
		}
	})
}

func BenchmarkThroughRabbitMQ(b *testing.B) {
	queue := broker{"amqp://guest:guest@127.0.0.1:" + rabbitPort(b) + "/queues", "q0", "1s"}
	port, l := adaptertest.NewPort(b, queue.to("")), adaptertest.NewLocation(b, queue.from(""))
	messages := make([]*message.Message, 1000)
	for b.Loop() {
		for i := range messages {
			messages[i] = adaptertest.Message(strings.Repeat("x", 400))
		}
		port.MustSend(messages...)
		for l.Inbox = adaptertest.NewInbox(); len(l.Arrivals()) < len(messages); {
			_, err := l.Poll()
			testserver.Must(b, err)
		}
	}
	b.ReportMetric(float64(b.N*len(messages))/b.Elapsed().Seconds(), "messages/s")
}

func TestWhatABrokerCannotDoIsRefusedAtOnce(t *testing.T) {
	for more, want := range map[string]string{", ttl: 60d": "49d", ", delay: 1m": "scheduled"} {
		setup := broker{connection: "amqp://127.0.0.1", queue: "q"}.to(more)
		if _, err := setup.Settings(t).(*Destination).Build(setup.Env(t)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", more, err)
		}
	}
}

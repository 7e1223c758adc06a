package conn

import (
	"net/url"
	"reflect"
	"regexp"
	"slices"
	"strings"
)

// shortestSecret keeps a password such as "a" from shredding every error. No driver repeats a password in any case.
const shortestSecret = 4

// Hide adds a secret that Redact must remove.
func (s *Set) Hide(secret string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, spelling := range []string{secret, url.QueryEscape(secret), url.UserPassword("", secret).String()[1:]} {
		if len(spelling) >= shortestSecret && !slices.Contains(s.secrets, spelling) {
			place, _ := slices.BinarySearchFunc(s.secrets, spelling, func(a, b string) int { return len(b) - len(a) })
			s.secrets = slices.Insert(s.secrets, place, spelling)
		}
	}
}

// Redact removes the connections' secrets from text. The engine passes every error through it before it logs or stores one.
func (s *Set) Redact(text string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, secret := range s.secrets {
		text = strings.ReplaceAll(text, secret, "***")
	}
	return text
}

// Redact is that of the connection's Set.
func (c *Connection) Redact(text string) string { return c.set.Redact(text) }

var signature = regexp.MustCompile(`\bsig=([^&; ]+)`)

func (s *Set) hideSettings(settings *Settings) {
	for _, field := range reflect.VisibleFields(reflect.TypeOf(*settings)) {
		if field.Tag.Get("secret") == "true" && field.Name != "URL" {
			s.Hide(reflect.ValueOf(*settings).FieldByIndex(field.Index).String())
		}
	}
	// A signature goes out among other parameters, in another order.
	for _, found := range signature.FindAllStringSubmatch(settings.Token+" "+settings.Password, -1) {
		plain, _ := url.PathUnescape(found[1])
		s.Hide(plain)
		s.Hide(found[1])
	}
}

func (s *Set) hideURL(address *url.URL) {
	password, _ := address.User.Password()
	s.Hide(password)
	for key, values := range address.Query() {
		key = strings.ToLower(key)
		for _, word := range []string{"password", "pwd", "secret", "token", "key", "sig"} {
			if strings.Contains(key, word) {
				s.Hide(values[0])
			}
		}
	}
}

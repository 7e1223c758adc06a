package conn

import "strings"

// readConnectionString spreads a connection string of Service Bus, as Azure's portal shows it, over the settings.
func (s *Settings) readConnectionString() {
	if !strings.Contains(strings.ToLower(s.URL), "endpoint=sb://") {
		return
	}
	for pair := range strings.SplitSeq(s.URL, ";") {
		switch key, value, _ := strings.Cut(strings.TrimSpace(pair), "="); strings.ToLower(key) {
		case "endpoint":
			s.URL = strings.TrimSuffix(value, "/")
		case "sharedaccesskeyname":
			s.User = value
		case "sharedaccesskey":
			s.Password = value
		case "sharedaccesssignature":
			s.Token = value
		case "usedevelopmentemulator":
			s.Cleartext = strings.EqualFold(value, "true")
		}
	}
}

// Package zones finds time zones by the names that Windows gives them.
package zones

import (
	"strings"
	"time"
	_ "time/tzdata" // Windows and small containers have no database of zones
)

// Find returns the zone with a name such as W. Europe Standard Time, in any letter case.
func Find(id string) (*time.Location, bool) {
	name, ok := places[strings.TrimSuffix(strings.ToLower(id), " standard time")]
	if !ok {
		return nil, false
	}
	zone, err := time.LoadLocation(name)
	return zone, err == nil
}

// places follows the windowsZones table of the Unicode CLDR.
var places = map[string]string{
	"utc": "UTC", "gmt": "Europe/London", "greenwich": "Atlantic/Reykjavik",
	"w. europe": "Europe/Berlin", "central europe": "Europe/Budapest", "central european": "Europe/Warsaw",
	"romance": "Europe/Paris", "e. europe": "Europe/Chisinau", "fle": "Europe/Kiev", "gtb": "Europe/Bucharest",
	"turkey": "Europe/Istanbul", "russian": "Europe/Moscow",
	"hawaiian": "Pacific/Honolulu", "alaskan": "America/Anchorage", "pacific": "America/Los_Angeles",
	"mountain": "America/Denver", "us mountain": "America/Phoenix", "central": "America/Chicago",
	"eastern": "America/New_York", "us eastern": "America/Indianapolis", "atlantic": "America/Halifax",
	"newfoundland": "America/St_Johns", "canada central": "America/Regina", "central america": "America/Guatemala",
	"central standard time (mexico)": "America/Mexico_City", "sa pacific": "America/Bogota", "pacific sa": "America/Santiago",
	"e. south america": "America/Sao_Paulo", "argentina": "America/Buenos_Aires",
	"south africa": "Africa/Johannesburg", "egypt": "Africa/Cairo", "e. africa": "Africa/Nairobi", "w. central africa": "Africa/Lagos",
	"israel": "Asia/Jerusalem", "arab": "Asia/Riyadh", "arabian": "Asia/Dubai", "pakistan": "Asia/Karachi", "india": "Asia/Calcutta",
	"se asia": "Asia/Bangkok", "china": "Asia/Shanghai", "singapore": "Asia/Singapore", "taipei": "Asia/Taipei",
	"tokyo": "Asia/Tokyo", "korea": "Asia/Seoul",
	"w. australia": "Australia/Perth", "aus central": "Australia/Darwin", "cen. australia": "Australia/Adelaide",
	"e. australia": "Australia/Brisbane", "aus eastern": "Australia/Sydney", "tasmania": "Australia/Hobart", "new zealand": "Pacific/Auckland",
}

package userfile

import (
	"strings"
	"time"
)

// PeriodForms says, for a message, what Period reads.
const PeriodForms = "2027-01-31, '2027-01-31 14:30', RFC 3339, or an age such as 24h"

// Period returns the first and last instants that a time stands for, so that a
// day, or a second copied from a listing, takes in all of its events. An age counts
// back from now, and a time without a zone is in that of now.
func Period(text string, now time.Time) (first, last time.Time, ok bool) {
	var age Duration
	if text != "0" && age.UnmarshalText([]byte(text)) == nil { // a bare number may be an event's
		first = now.Add(-time.Duration(age))
		return first, first, true
	}
	if day, err := time.ParseInLocation(time.DateOnly, text, now.Location()); err == nil {
		return day, day.AddDate(0, 0, 1).Add(-1), true
	}
	text = strings.Replace(strings.Replace(text, " UTC", "Z", 1), " ", "T", 1)
	for layout, length := range map[string]time.Duration{"2006-01-02T15:04:05": time.Second, "2006-01-02T15:04": time.Minute} {
		for _, zone := range []string{"", "Z07:00"} {
			if first, err := time.ParseInLocation(layout+zone, text, now.Location()); err == nil && strings.Contains(text, ".") {
				return first, first, true
			} else if err == nil {
				return first, first.Add(length - 1), true
			}
		}
	}
	return first, last, false
}

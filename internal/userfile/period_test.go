package userfile_test

import (
	"testing"
	"time"

	"github.com/kraal/kraal/internal/userfile"
)

func TestPeriod(t *testing.T) {
	now := time.Date(2027, 2, 1, 12, 0, 0, 0, time.FixedZone("", 3600))
	for text, want := range map[string]string{
		"2027-01-31":                "30 23:00:00 to 31 22:59:59.999",
		"2027-01-31 14:30":          "31 13:30:00 to 31 13:30:59.999",
		"2027-01-31T14:30:05":       "31 13:30:05 to 31 13:30:05.999",
		"2027-01-31 14:30:05 UTC":   "31 14:30:05 to 31 14:30:05.999",
		"2027-01-31T14:30:05-02:00": "31 16:30:05 to 31 16:30:05.999",
		"2027-01-31T14:30:05.25Z":   "31 14:30:05.25 to 31 14:30:05.25",
		"2d":                        "30 11:00:00 to 30 11:00:00",
		"0":                         "",
		"42":                        "",
		"01/02/2027":                "",
	} {
		const layout = "02 15:04:05.999"
		got := ""
		if first, last, ok := userfile.Period(text, now); ok {
			got = first.UTC().Format(layout) + " to " + last.UTC().Format(layout)
		}
		if got != want {
			t.Errorf("%s is %q, not %q", text, got, want)
		}
	}
}

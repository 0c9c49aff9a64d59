package userfile

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/kraal/kraal/internal/problem"
)

// Duration is a length of time, written "90s", "10m" or "1h30m" in YAML and JSON.
type Duration time.Duration

// String leaves out trailing zero units: "10m", not "10m0s".
func (d Duration) String() string {
	text := time.Duration(d).String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

// MarshalText writes d as String does.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText also reads whole days, as in "30d". It refuses a negative time, and a number other than 0 without a unit.
func (d *Duration) UnmarshalText(text []byte) error {
	plain := strings.ToLower(strings.ReplaceAll(string(text), " ", ""))
	if days, err := strconv.ParseUint(strings.TrimSuffix(plain, "d"), 10, 16); err == nil && strings.HasSuffix(plain, "d") {
		plain = strconv.FormatUint(24*days, 10) + "h"
	}
	parsed, err := time.ParseDuration(plain)
	if err != nil || parsed < 0 {
		return problem.New(problem.Invalid, "%.40q is not a length of time", text).
			WithHint("write a number with a unit, as in 90s, 1h30m or 7d")
	}
	*d = Duration(parsed)
	return nil
}

// Size is a number of bytes, written "512MB" (powers of 1000), "2GiB" (powers
// of 1024) or as a bare number. In JSON it is a number.
type Size int64

type unit struct {
	name  string
	bytes Size
}

// units lists the units from largest to smallest.
func units() []unit {
	return []unit{
		{"TiB", 1 << 40}, {"TB", 1e12}, {"GiB", 1 << 30}, {"GB", 1e9},
		{"MiB", 1 << 20}, {"MB", 1e6}, {"KiB", 1 << 10}, {"kB", 1e3}, {"B", 1},
	}
}

// String uses the largest unit that divides s exactly.
func (s Size) String() string {
	for _, u := range units() {
		if s != 0 && s%u.bytes == 0 {
			return strconv.FormatInt(int64(s/u.bytes), 10) + u.name
		}
	}
	return "0B"
}

// MarshalYAML writes s as String does.
func (s Size) MarshalYAML() (any, error) { return s.String(), nil }

// UnmarshalYAML reads s as ParseSize does.
func (s *Size) UnmarshalYAML(decode func(any) error) error {
	var text string
	if err := decode(&text); err != nil {
		return err
	}
	var err error
	*s, err = ParseSize(text)
	return err
}

// ParseSize reads a size. Units may be in any letter case, and lack their B.
func ParseSize(text string) (Size, error) {
	written := strings.TrimSuffix(strings.ToUpper(strings.TrimSpace(text)), "B") + "B"
	for _, u := range units() {
		number, found := strings.CutSuffix(written, strings.ToUpper(u.name))
		if !found {
			continue
		}
		n, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
		if n *= float64(u.bytes); err == nil && n >= 0 && n < math.MaxInt64 {
			return Size(math.Round(n)), nil
		}
	}
	return 0, problem.New(problem.Invalid, "%.40q is not a size", text).
		WithHint("write a number with a unit, as in 512MB or 2GiB")
}

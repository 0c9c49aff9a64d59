package script

import (
	"bytes"
	"io"
	"slices"
	"strings"
)

// masked stands in for a secret.
const masked = "***"

// secrets holds each form in which a secret is likely to be printed. Masking
// guards against accidents; a script that means to reveal a secret can.
type secrets [][]byte

func newSecrets(req Request) secrets {
	var forms []string
	add := func(granted map[string]string) {
		for _, value := range granted {
			if value = strings.TrimSpace(value); value == "" {
				continue
			}
			forms = append(append(forms, value), encodings(value)...)
			// A key of several lines may be printed indented, or with other line ends.
			for line := range strings.Lines(value) {
				if line = strings.TrimSpace(line); len(line) >= 16 {
					forms = append(forms, line)
				}
			}
		}
	}
	add(req.Secrets)
	for _, grant := range req.ServerGrants {
		add(grant.Secrets)
	}
	slices.Sort(forms)
	var s secrets
	for _, form := range slices.Compact(forms) {
		s = append(s, []byte(form))
	}
	return s
}

func (s secrets) mask(text string) string {
	var out strings.Builder
	m := masker{secrets: s, to: &out}
	_, _ = io.WriteString(&m, text) // a Builder never fails
	_ = m.flush(false)
	return out.String()
}

// maskHost masks a host name, in which a secret may have lost its capitals.
func (s secrets) maskHost(host string) string {
	lower := make(secrets, len(s))
	for i, form := range s {
		lower[i] = bytes.ToLower(form)
	}
	return lower.mask(host)
}

// masker replaces secrets in a stream, however it is cut into writes. It holds
// back only what could be the start of one.
type masker struct {
	secrets secrets
	to      io.Writer

	held   []byte
	hidden []bool // for each held byte, whether it is part of a secret
	inMask bool   // the last byte passed on was hidden
}

func (m *masker) Write(p []byte) (int, error) {
	if len(m.secrets) == 0 {
		return m.to.Write(p)
	}
	m.held = append(m.held, p...)
	m.hidden = append(m.hidden, make([]bool, len(p))...)
	safe := len(m.held)
	for _, secret := range m.secrets {
		for from := 0; ; from++ {
			i := bytes.Index(m.held[from:], secret)
			if i < 0 {
				break
			}
			from += i
			for j := range secret {
				m.hidden[from+j] = true
			}
		}
		for start := max(0, len(m.held)-len(secret)+1); start < safe; start++ {
			if bytes.HasPrefix(secret, m.held[start:]) {
				safe = start
			}
		}
	}
	return len(p), m.pass(safe)
}

// flush passes on what is held. If the stream was cut short, that may be most of
// a secret, so it is hidden too.
func (m *masker) flush(cut bool) error {
	for i := range m.hidden {
		m.hidden[i] = m.hidden[i] || cut
	}
	return m.pass(len(m.held))
}

// pass writes out the first n held bytes.
func (m *masker) pass(n int) error {
	if n == 0 {
		return nil
	}
	out := make([]byte, 0, n)
	for i, hidden := range m.hidden[:n] {
		if !hidden {
			out = append(out, m.held[i])
		} else if !m.inMask {
			out = append(out, masked...)
		}
		m.inMask = hidden
	}
	m.held, m.hidden = slices.Delete(m.held, 0, n), slices.Delete(m.hidden, 0, n)
	_, err := m.to.Write(out)
	return err
}

package events

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/mod/sumdb/note"

	"github.com/kraal/kraal/internal/problem"
)

// Seal is a server's signed word that its log began with certain events.
type Seal struct {
	Events uint64    `json:"events"`
	Root   string    `json:"root"` // over those events, in hex
	Time   time.Time `json:"time"`
	// Bundle is set in the seal that ends a bundle.
	Bundle SealedBundle `json:"bundle,omitzero"`
	// Note is all of the above as signed text, the form in which a seal is kept.
	Note string `json:"note"`
}

// SealedBundle is what an inclusion proof cannot show: that nothing was left out.
type SealedBundle struct {
	Job    string `json:"job"`
	Count  int    `json:"count"`  // how many of the sealed events are the job's
	Digest string `json:"digest"` // SHA-256 of the bundle before its seal, as its exporter gave it
}

// SealKey is an Ed25519 key pair, in the text forms of package note.
type SealKey struct {
	Private string `json:"private"`
	Public  string `json:"public"`
}

// NewSealKey makes a key, whose random name stands for the log that it seals.
func NewSealKey() (k SealKey, err error) {
	k.Private, k.Public, err = note.GenerateKey(rand.Reader, "kraal-"+strings.ToLower(rand.Text()[:10]))
	return k, err
}

// Name returns the name of the key and its log.
func (k SealKey) Name() string {
	name, _, _ := strings.Cut(k.Public, "+")
	return name
}

const (
	sealText   = "%s\n%d\n%s\ntime %s\n"
	bundleText = "bundle %s %d %s\n"
)

// Sign returns s with the present time and its Note.
func (k SealKey) Sign(s Seal) (Seal, error) {
	signer, err := note.NewSigner(k.Private)
	if err != nil {
		return s, err
	}
	root, err := hex.DecodeString(s.Root)
	if err != nil {
		return s, err
	}
	s.Time = time.Now().UTC().Truncate(time.Second)
	text := fmt.Sprintf(sealText, signer.Name(), s.Events, base64.StdEncoding.EncodeToString(root), s.Time.Format(time.RFC3339))
	if b := s.Bundle; b.Job != "" {
		text += fmt.Sprintf(bundleText, b.Job, b.Count, b.Digest)
	}
	signed, err := note.Sign(&note.Note{Text: text}, signer)
	s.Note = string(signed)
	return s, err
}

// OpenSeal returns what a signed note says, if the public key's owner signed it.
func OpenSeal(signed, publicKey string) (Seal, error) {
	verifier, err := note.NewVerifier(publicKey)
	if err != nil {
		return Seal{}, problem.New(problem.Invalid, "the key is not a public key for seals").WithHint("`kraal audit key` prints one")
	}
	opened, err := note.Open([]byte(signed), note.VerifierList(verifier))
	if other, ok := errors.AsType[*note.UnverifiedNoteError](err); ok {
		return Seal{}, problem.New(problem.Damaged, "the seal is signed as %.64q, and not by the key of %s", other.Note.UnverifiedSigs[0].Name, verifier.Name()).
			WithHint("give the public key of the server that made it with --key")
	}
	var s Seal
	if err == nil {
		s, err = parseSeal(signed, opened)
	}
	if err != nil {
		return Seal{}, problem.New(problem.Damaged, "the seal is not as it was signed: %v", err).WithHint("use an unchanged copy")
	}
	s.Note = signed
	return s, nil
}

func parseSeal(signed string, opened *note.Note) (s Seal, err error) {
	// Package note ignores other signatures, and the spare bits at a signature's end.
	if strings.Count(signed[len(opened.Text):], "\n") != 2 {
		return s, errors.New("it has more than one signature")
	}
	if _, err := base64.StdEncoding.Strict().DecodeString(opened.Sigs[0].Base64); err != nil {
		return s, err
	}
	var name, root, when string
	text := strings.NewReader(opened.Text)
	if _, err := fmt.Fscanf(text, sealText, &name, &s.Events, &root, &when); err != nil {
		return s, err
	}
	if b := &s.Bundle; text.Len() > 0 {
		if _, err := fmt.Fscanf(text, bundleText, &b.Job, &b.Count, &b.Digest); err != nil {
			return s, err
		}
	}
	hash, err := base64.StdEncoding.DecodeString(root)
	if err != nil {
		return s, err
	}
	s.Root = hex.EncodeToString(hash)
	s.Time, err = time.Parse(time.RFC3339, when)
	return s, err
}

// Seal returns the seal of h, not yet signed.
func (h Head) Seal() Seal { return Seal{Events: h.Events, Root: h.Root} }

package api

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"time"
)

// The operations on tokens.
var (
	CreateToken = Op[TokenRequest, NewToken]{"token.create", Admins}
	ListTokens  = Op[None, []Token]{"token.list", Auditors}
	// RevokeToken also ends the token's open connections.
	RevokeToken = Op[TokenRevoked, Token]{"token.revoke", Admins}
)

// TokenRequest asks for a token whose holder is Name in Role. For an agent, Name
// is the agent. The token lasts for Lifetime, or until it is revoked.
type TokenRequest struct {
	Name     string   `json:"name"`
	Role     Role     `json:"role"`
	Lifetime Duration `json:"lifetime,omitempty"`
}

// Token describes a token. Its text is kept nowhere.
type Token struct {
	ID        string    `json:"id"`
	Name      string    `json:"name"`
	Role      Role      `json:"role"`
	CreatedAt time.Time `json:"created_at"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
	RevokedAt time.Time `json:"revoked_at,omitzero"`
}

// NewToken is a token with its text.
type NewToken struct {
	Token
	Text string `json:"token"`
}

// TokenCreated admits whoever presents the text with this digest.
type TokenCreated struct {
	Token
	Digest string `json:"digest"`
}

// TokenRevoked ends a token.
type TokenRevoked struct {
	ID string `json:"id"`
}

// EventType implements events.Payload.
func (*TokenCreated) EventType() string { return "token.created" }

// EventType implements events.Payload.
func (*TokenRevoked) EventType() string { return "token.revoked" }

const tokenPrefix = "kraal"

// TokenText spells a token as kraal.<role>.<name>.<secret>, which tells a client
// its own subjects.
func TokenText(c Caller, secret string) string {
	return strings.Join([]string{tokenPrefix, string(c.Role), c.Name, secret}, ".")
}

// ParseToken returns who a token claims to be, if it has the form of Kraal's own.
func ParseToken(text string) (c Caller, ok bool) {
	parts := strings.SplitN(text, ".", 5)
	if len(parts) != 4 || parts[0] != tokenPrefix {
		return c, false
	}
	return Caller{Role: Role(parts[1]), Name: parts[2]}, true
}

// DigestToken returns a token's SHA-256, and its id, which is the start of that.
func DigestToken(text string) (id, digest string) {
	sum := sha256.Sum256([]byte(text))
	digest = hex.EncodeToString(sum[:])
	return digest[:12], digest
}

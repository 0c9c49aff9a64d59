package api

import (
	"fmt"
	"net/url"
	"strings"
	"time"
)

// NATS permissions see subjects and not payloads, so the caller is part of the
// subject: kraal.api.<role>.<name>.<operation>.
const (
	subjectPrefix = "kraal.api."
	// Subjects matches every command.
	Subjects = subjectPrefix + ">"
)

// Headers of commands and replies.
const (
	RequestHeader = "Kraal-Request" // the same on each resend of one command
	ReasonHeader  = "Kraal-Reason"  // URL-escaped
	AliasHeader   = "Kraal-Alias"   // tells apart the workers that share a token
	RawHeader     = "Kraal-Raw"     // asks for a Piece's bytes in place of its JSON
	PulseHeader   = "Kraal-Pulse"   // asks for an empty part of the reply every Pulse
	ErrorHeader   = "Kraal-Error"   // the reply's body is an Error with this code
	MoreHeader    = "Kraal-More"    // the reply goes on in the next message
)

// Pulse is how often a server that is asked to says that a reply is still to come.
const Pulse = 400 * time.Millisecond

// Subject returns the subject on which c calls the named operation.
func (c Caller) Subject(op string) string {
	return subjectPrefix + string(c.Role) + "." + token(c.Name) + "." + op
}

// Subjects matches the commands of every caller in this role.
func (r Role) Subjects() string { return subjectPrefix + string(r) + ".>" }

// KeyHolder names the inbox of those who use a data folder's key for a role. They
// choose their own names, whereas a token has one.
const KeyHolder = "_"

const replyPrefix = "kraal.reply."

// Inbox is the prefix of the subjects on which the holders of this role's key get replies.
func (r Role) Inbox() string { return replyPrefix + string(r) + "." + KeyHolder }

// Inbox is the prefix of the subjects on which the holders of c's tokens get replies.
func (c Caller) Inbox() string { return replyPrefix + string(c.Role) + "." + token(c.Name) }

// Owns reports whether c may be answered on a subject. NATS lets a sender name
// any, even one of the log's.
func (c Caller) Owns(reply string) bool {
	return strings.HasPrefix(reply, c.Role.Inbox()+".") || strings.HasPrefix(reply, c.Inbox()+".")
}

// Aliased returns the caller that one of several workers with c's token is.
func (c Caller) Aliased(alias string) Caller {
	if alias != "" && (c.Role == Worker || c.Role == Admin) {
		c.Name += "/" + alias
	}
	return c
}

// ParseSubject is the inverse of Caller.Subject and Caller.StoreSubject.
func ParseSubject(subject string) (c Caller, op string, err error) {
	parts := strings.SplitN(subject, ".", 5)
	if len(parts) != 5 {
		return c, "", fmt.Errorf("%q names no caller and operation", subject)
	}
	c.Role = Role(parts[2])
	c.Name, err = url.QueryUnescape(parts[3])
	return c, parts[4], err
}

// token makes any name one literal token of a subject.
func token(name string) string { return strings.ReplaceAll(url.QueryEscape(name), ".", "%2E") }

// A NATS message may name any reply subject, and JetStream answers there
// unchecked, even if that is one of the log's. So callers reach JetStream
// through the node, at kraal.store.<role>.<name>.<request>, and the node passes
// on only what is to be answered in the caller's own inbox.
const (
	storePrefix = "kraal.store."
	// StoreSubjects matches every such request.
	StoreSubjects = storePrefix + ">"
	// StoreAPI starts a request for JetStream's API, and StoreChunk stores one
	// chunk of a blob.
	StoreAPI, StoreChunk = "api", "chunk"
)

// StoreSubject returns the subject on which c sends a request for JetStream.
func (c Caller) StoreSubject(request string) string {
	return storePrefix + string(c.Role) + "." + token(c.Name) + "." + request
}

// StoreSubjects matches the requests for JetStream of every caller in this role.
func (r Role) StoreSubjects() string { return storePrefix + string(r) + ".>" }

// IntakePrefix, and an agent's name, is where that agent may publish job requests.
const IntakePrefix = "kraal.intake."

// NoticePrefix, and an agent's name, is where its notices are published.
const NoticePrefix = "kraal.notice."

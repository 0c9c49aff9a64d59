package api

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

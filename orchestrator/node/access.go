package node

import (
	"context"
	"slices"
	"time"

	"github.com/kraal/kraal/events/embedded"
	"github.com/kraal/kraal/events/stream"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/internal/datadir"
)

// users returns the holders of the data folder's keys.
func (n *Node) users() (all []embedded.User, _ error) {
	for _, role := range []api.Role{api.Node, api.Admin, api.Worker, api.Agent} {
		creds, err := datadir.EnsureCredentials(n.dir.Credentials(role), datadir.Credentials{Role: role})
		if err != nil {
			return nil, err
		}
		user := keyHolder(creds)
		if role == api.Admin && n.config.Passive {
			user.Publish = slices.DeleteFunc(user.Publish, func(subject string) bool { return subject == stream.BlobSubject })
		}
		all = append(all, user)
	}
	return all, nil
}

// keyHolder returns what is open to the holders of a key, who may call under any name.
func keyHolder(key datadir.Credentials) embedded.User {
	role := key.Role
	if role == api.Node {
		return embedded.User{PublicKey: key.Public, Publish: []string{">"}, Subscribe: []string{">"}}
	}
	user := forRole(role, embedded.User{PublicKey: key.Public, Publish: []string{role.Subjects(), role.StoreSubjects()}, Subscribe: []string{role.Inbox() + ".>"}})
	if role == api.Admin && !key.Relayed { // this key lies beside the node's, so nothing is gained by relaying for it
		user.Publish = append(user.Publish, stream.BlobSubject,
			"$JS.API.STREAM.INFO."+stream.BlobStream, "$JS.API.DIRECT.GET."+stream.BlobStream,
			"$JS.API.STREAM.INFO."+stream.LogStream, "$JS.API.STREAM.MSG.GET."+stream.LogStream,
			"$JS.API.CONSUMER.CREATE."+stream.LogStream+".>", "$JS.API.CONSUMER.MSG.NEXT."+stream.LogStream+".*",
		)
	}
	return user
}

// forRole adds the subjects that are open to all in a role.
func forRole(role api.Role, user embedded.User) embedded.User {
	if role == api.Admin || role == api.Worker {
		user.Publish = append(user.Publish, outputInbox+"*")
		user.Subscribe = append(user.Subscribe, api.WorkerSubjects)
	}
	if role == api.Admin || role == api.Auditor {
		user.Subscribe = append(user.Subscribe, api.NoticePrefix+"*")
	}
	return user
}

// admit returns what is open to the holder of a token, who has one name. It
// waits until the node can tell, since a client that is refused does not come back.
func (n *Node) admit(token string) (embedded.User, error) {
	select {
	case <-n.serving:
	case <-n.stopping.Done():
	}
	if !n.isServing() {
		return embedded.User{}, context.Cause(n.stopping)
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	session, err := n.service.Authenticate(ctx, token)
	if err != nil {
		n.config.Logger.Warn("refused a NATS client", "error", err)
		return embedded.User{}, err
	}
	user := forRole(session.Role, embedded.User{
		Publish: []string{session.Subject(">"), session.StoreSubject(">")}, Subscribe: []string{session.Inbox() + ".>"},
		Expires: session.Expires, Standing: session.Standing,
	})
	if session.Role == api.Agent {
		user.Publish, user.Subscribe = append(user.Publish, api.IntakePrefix+session.Name), append(user.Subscribe, api.NoticePrefix+session.Name)
	}
	return user, nil
}

// isServing reports whether the service is ready, or ever was.
func (n *Node) isServing() bool {
	select {
	case <-n.serving:
		return true
	default:
		return false
	}
}

// openToTokens admits the holders of tokens to a node that has no intake.
func (n *Node) openToTokens(context.Context) error {
	close(n.serving)
	return nil
}

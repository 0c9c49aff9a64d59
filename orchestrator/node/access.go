package node

import (
	"github.com/kraal/kraal/events/embedded"
	"github.com/kraal/kraal/events/stream"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/internal/datadir"
)

// nodeRole is the role of the node's own connection, the only one that may write the log.
const nodeRole api.Role = "node"

// users returns who may connect to a data folder's server, and what is open to each.
func users(dir datadir.Dir) ([]embedded.User, error) {
	readLog := []string{
		"$JS.API.STREAM.INFO." + stream.LogStream,
		"$JS.API.CONSUMER.CREATE." + stream.LogStream + ".>",
		"$JS.API.CONSUMER.INFO." + stream.LogStream + ".*",
		"$JS.API.CONSUMER.MSG.NEXT." + stream.LogStream + ".*",
		"$JS.API.CONSUMER.DELETE." + stream.LogStream + ".*",
	}
	work := append(readLog,
		stream.BlobSubject, "$JS.API.STREAM.INFO."+stream.BlobStream, "$JS.API.DIRECT.GET."+stream.BlobStream,
		nodeRole.Inbox()+".>", // to answer for live output
	)
	var all []embedded.User
	for _, role := range []api.Role{nodeRole, api.Admin, api.Worker} {
		creds, err := dir.EnsureCredentials(role)
		if err != nil {
			return nil, err
		}
		user := embedded.User{PublicKey: creds.Public, Publish: []string{">"}, Subscribe: []string{">"}}
		if role != nodeRole {
			user.Publish, user.Subscribe = append([]string{role.Subjects()}, work...), []string{role.Inbox() + ".>", api.WorkerSubjects}
		}
		all = append(all, user)
	}
	return all, nil
}

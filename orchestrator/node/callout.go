package node

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"github.com/kraal/kraal/events/embedded"
	"github.com/kraal/kraal/internal/problem"
)

const (
	// calloutSubject is where external NATS asks whether to admit a client that has none of its keys.
	calloutSubject = "$SYS.REQ.USER.AUTH"
	// kickSubject closes a connection of the server whose id it holds.
	kickSubject = "$SYS.REQ.SERVER.%s.KICK"
	// admission is how long a client stays before it must connect again. It bounds
	// a revoked token's connection, should the node that watched it have died.
	admission = 5 * time.Minute
)

// answerCallouts admits the holders of tokens to external NATS.
func (n *Node) answerCallouts(context.Context) error {
	if n.creds.Issuer == nil {
		return nil
	}
	issuer, err := nkeys.FromSeed([]byte(n.creds.Issuer.Seed))
	if err != nil {
		return err
	}
	_, err = n.conn.QueueSubscribe(calloutSubject, "nodes", func(msg *nats.Msg) {
		go func() {
			verdict, err := n.judge(string(msg.Data), issuer)
			if err == nil {
				err = msg.Respond([]byte(verdict))
			}
			if err != nil {
				n.config.Logger.Warn("cannot answer NATS about a client", "error", err)
			}
		}()
	})
	return err
}

func (n *Node) judge(callout string, issuer nkeys.KeyPair) (string, error) {
	request, err := jwt.DecodeAuthorizationRequestClaims(callout)
	if err != nil {
		return "", err
	}
	verdict := jwt.NewAuthorizationResponseClaims(request.UserNkey)
	verdict.Audience = request.Server.ID
	user, err := n.admit(request.ConnectOptions.Token)
	if problem.Is(err, problem.Forbidden) {
		verdict.Error = err.Error()
		return verdict.Encode(issuer)
	} else if err != nil {
		return "", err // a client that gets no verdict tries again, and one that is refused does not
	}
	claims := jwt.NewUserClaims(request.UserNkey)
	claims.Audience, claims.Pub.Allow, claims.Sub.Allow = n.creds.Issuer.Account, user.Publish, user.Subscribe
	if claims.Expires = time.Now().Add(admission).Unix(); !user.Expires.IsZero() {
		claims.Expires = min(claims.Expires, user.Expires.Unix())
	}
	if verdict.Jwt, err = claims.Encode(issuer); err != nil {
		return "", err
	}
	n.kickWhenRevoked(user, request)
	return verdict.Encode(issuer)
}

func (n *Node) kickWhenRevoked(user embedded.User, request *jwt.AuthorizationRequestClaims) {
	subject, body := fmt.Sprintf(kickSubject, request.Server.ID), fmt.Appendf(nil, `{"cid": %d}`, request.ClientInformation.ID)
	unwatch := context.AfterFunc(user.Standing, func() {
		_ = n.conn.PublishRequest(subject, n.conn.NewInbox(), body) // or its admission runs out
	})
	time.AfterFunc(admission, func() { unwatch() })
}

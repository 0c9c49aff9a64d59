package console

import (
	"errors"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator/api"
)

// How long a link waits to be opened, and how long its session lasts at most.
const (
	ticketLife  = 10 * time.Minute
	sessionLife = 8 * time.Hour
)

const signInHint = "run `kraal console`, and open the link that it prints"

var (
	errSignedOut = &api.Error{Code: problem.Forbidden, Message: "you are not signed in", Hint: signInHint}
	errSpent     = &api.Error{Code: problem.Forbidden, Message: "this link has been used, or has expired", Hint: signInHint}
)

func signInLink(base, ticket string) api.SignIn {
	return api.SignIn{URL: strings.TrimSuffix(base, "/") + link("signin", "ticket", ticket), Expires: time.Now().Add(ticketLife).UTC()}
}

func splitHost(address string) (host, port string) {
	u := url.URL{Host: address}
	return strings.ToLower(u.Hostname()), u.Port()
}

// unrebindable reports whether a host is one that no stranger's DNS can answer for.
func unrebindable(host string) bool { return host == "localhost" || net.ParseIP(host) != nil }

// cookie is named for the port, since all of a host's ports share their cookies.
// It is Lax so that a link in a chat can lead to a job: no GET changes anything.
func (v *visit) cookie(session string, life time.Duration) *http.Cookie {
	host, port := splitHost(v.r.Host)
	return &http.Cookie{
		Name: "kraal_console" + port, Value: session, Path: root, MaxAge: int(life.Seconds()),
		HttpOnly: true, SameSite: http.SameSiteLaxMode, Secure: v.r.TLS != nil || v.door.Encrypted(host),
	}
}

func (v *visit) resume() error {
	cookie, err := v.r.Cookie(v.cookie("", 0).Name)
	if err != nil {
		return errSignedOut
	}
	v.session = cookie.Value
	v.Visitor, err = v.door.Resume(v.ctx(), v.session)
	return err
}

func (v *visit) signIn() error {
	session, err := v.door.Redeem(v.ctx(), v.r.URL.Query().Get("ticket"))
	if err == nil {
		http.SetCookie(v.w, v.cookie(session, sessionLife))
	} else if !errors.Is(err, errSpent) || v.resume() != nil { // a second click on the link is no fault
		return err
	}
	return v.goTo(link("jobs"))
}

func (v *visit) signOut() error {
	if err := v.door.End(v.ctx(), v.session); err != nil {
		return err
	}
	http.SetCookie(v.w, v.cookie("", -time.Second))
	return v.goTo(link("jobs"))
}

package front_test

import (
	"strings"
	"testing"

	"github.com/kraal/kraal/orchestrator/api"
)

func TestAResentChangeOfASecretIsMadeOnce(t *testing.T) {
	t.Parallel()
	admin := hold(t, start(t), api.Admin, "ops")
	send := func(op, id, body string) string {
		_, reply := admin.http("POST /v1/secret."+op, body, api.RequestHeader, id)
		return reply
	}
	const set, remove = `{"name":"KEY","value":"v"}`, `{"name":"KEY"}`
	isSet := func() bool { return strings.Contains(send("list", "", "{}"), "KEY") }

	send("set", "1", set)
	removed := send("remove", "2", remove)
	want(t, "a resent removal", send("remove", "2", remove), removed)
	contains(t, send("remove", "3", remove), `"not_found"`)

	send("set", "1", set)
	want(t, "set after a late copy of the setting", isSet(), false)
	send("set", "4", set)
	contains(t, send("remove", "2", remove), `"conflict"`)
	want(t, "set after a late copy of the removal", isSet(), true)
}

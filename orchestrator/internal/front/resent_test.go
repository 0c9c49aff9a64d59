package front_test

import (
	"testing"

	"github.com/kraal/kraal/orchestrator/api"
)

func TestAResentErasureOrSweepReportsWhatItDid(t *testing.T) {
	t.Parallel()
	k := start(t)
	admin := hold(t, k, api.Admin, "ops")
	job := must(k.Submit(t.Context(), api.Request{Steps: []api.Step{{Run: "printf 12345"}}}))(t)
	must(k.Wait(t.Context(), job.ID))(t)
	send := func(op, id, body string) string {
		_, reply := admin.http("POST /v1/gc."+op, body, api.RequestHeader, id)
		return reply
	}
	for _, c := range []struct {
		id   string
		jobs int
	}{{"1", 1}, {"1", 1}, {"2", 0}} {
		want(t, "erased by request "+c.id, parse[api.Count](t, send("erase", c.id, `{"id":"`+job.ID+`"}`)).Jobs, c.jobs)
		want(t, "freed by request "+c.id, parse[api.Swept](t, send("sweep", c.id, "{}")).Bytes, int64(5*c.jobs))
	}
}

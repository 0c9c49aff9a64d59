package cli_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/kraal/kraal/orchestrator/api"
)

func TestAFullDiskRefusesClearlyAndWorkGoesOnOnceThereIsRoom(t *testing.T) {
	u := newUser(t)
	u.check(os.Mkdir(u.data, 0o700))
	if err := syscall.Mount("tmpfs", u.data, "tmpfs", 0, "size=256m"); err != nil {
		t.Skip("only root can make a small disk: ", err)
	}
	t.Cleanup(func() { u.check(syscall.Unmount(u.data, syscall.MNT_DETACH)) })
	u.write("data/kraal.yaml", "min_free_disk: 16MB\n")
	u.write("job.yaml", "steps: [{run: echo done > result}]\n")
	u.write("later.yaml", "steps: [{ask: Ready}, {run: echo done > result}]\n")
	u.start("url", "serve", "--json")
	parked := u.job("job", "submit", "-f", "later.yaml")
	u.eventually("the job asks", time.Minute, func() bool { return u.job("job", "show", parked.ID).Status == api.WaitingOnUser })

	filler, err := os.Create(filepath.Join(u.data, "filler"))
	u.check(err)
	for block := make([]byte, 1<<20); err == nil; {
		_, err = filler.Write(block)
	}
	u.check(filler.Close())
	refusal := func(args ...string) string {
		out, _ := u.command(append(args, "--json")...).Output()
		if !strings.Contains(string(out), `"error":{`) {
			return ""
		}
		return string(out)
	}
	accepted, why := 0, "" // the log's last page takes a few
	for ; why == ""; accepted++ {
		why = refusal("skill", "disable", "deep-research:write-brief", "--agent", fmt.Sprint("a", accepted), "--reason", strings.Repeat("x", 2000))
	}
	for _, why := range []string{why, refusal("job", "submit", "-f", "job.yaml"), refusal("job", "send", parked.ID, "yes")} {
		if !strings.Contains(why, `"code":"full"`) || !strings.Contains(why, "disk") {
			t.Errorf("on a full disk, a change gave %q", why)
		}
	}

	u.check(os.Remove(filler.Name()))
	u.eventually("a change is accepted", time.Minute, func() bool { return refusal("job", "send", parked.ID, "yes") == "" })
	for _, job := range []api.Job{u.job("job", "wait", parked.ID), u.job("run", "-f", "job.yaml")} {
		if job.Status != api.Succeeded || len(job.Artifacts) != 1 {
			t.Errorf("with room again, a job gave %+v", job)
		}
	}
	if log := u.run("audit", "log", "--type", "skill.disabled"); strings.Count(log, "\n") != accepted-1 {
		t.Errorf("%d changes were accepted, and the log has:\n%s", accepted-1, log)
	}
	u.run("audit", "verify")
}

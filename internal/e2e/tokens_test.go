package e2e

import (
	"path/filepath"
	"strings"
	"testing"
)

// issue makes a tenant's token with the cluster's.
func (d *daemon) issue(flags ...string) (id, secret string) {
	created := parsed[struct{ ID, Token string }](d.asked().harrier(0, append([]string{"token", "create", "--json"}, flags...)...).stdout)
	return created.ID, created.Token
}

func TestATenantsTokenOnTheCommandLine(t *testing.T) {
	u := newUser(t)
	owner, _ := u.smallCluster("2")
	id, secret := owner.issue("--tenant", "ads", "--name", "alice")
	operator, alice := owner.asked(), owner.asked().with("HARRIER_TOKEN="+secret)

	// The worker's user has the cluster's token in its file, which the inner commands must pass over.
	u.save("in", "sent\n")
	got := alice.harrier(0, "run", "--send", "in", "--return", "out", "--", "sh", "-c",
		`cp in out; "$0" token; "$0" run --addr `+owner.addr+" --name inner --retain 1h -- echo ::: nested", ":::", filepath.Join(programs, "harrier")).stdout
	if strings.Contains(got, u.token()) || !strings.HasSuffix(got, "nested\n") {
		t.Errorf("the task has printed %q", got)
	}
	u.expectIn(operator.harrier(0, "jobs", "--name", "inner", "--json").stdout, `"submitted_by":"`+id+`"`)

	alice.harrier(2, "run", "--name", "refused", "--resource", "gpu=1", "--", "true", ":::", "1")
	u.expectIn(operator.harrier(0, "jobs", "--name", "refused", "--json").stdout, `"state":"cancelled"`)

	const waits = `{"wait_for_workers": true, "tasks": [{"func": "absent"}]}`
	hers, theirs := alice.submitText(waits), operator.submitText(waits)
	u.expectIn(alice.harrier(2, "cancel", theirs).stderr, "there is no job")
	u.expectIn(alice.harrier(2, "token", "create", "--tenant", "web").stderr, "only the cluster's own token")
	u.expectIn(alice.harrier(2, "worker", "--join", owner.addr).stderr, "cannot join")
	operator.harrier(0, "cancel", hers)
	status := alice.harrier(0, "status", hers).stdout
	u.expectIn(status, " by "+id+"\nCancelled  by cluster\n")

	operator.harrier(0, "token", "revoke", id)
	u.expectIn(alice.harrier(2, "jobs").stderr, "revoked")
	if list := operator.harrier(0, "token", "list").stdout; !strings.Contains(list, "REVOKED") || !strings.Contains(list, id) || strings.Contains(list, secret) {
		t.Errorf("the list is %q", list)
	}
}

func TestWebPageWithATenantsToken(t *testing.T) {
	b := newUser(t).newBrowser()
	dev, _ := b.dev("--workers", "1")
	const waits = `{"name": "NAME", "wait_for_workers": true, "tasks": [{"func": "absent"}]}`
	writer, writerSecret := dev.issue("--tenant", "ads")
	reader, readerSecret := dev.issue("--tenant", "ads", "--read-only")
	dev.submit(strings.Replace(waits, "NAME", "of nobody", 1))
	dev.callAs(writerSecret, 202, "POST /v1/jobs", strings.Replace(waits, "NAME", "of ads", 1))

	b.open("http://" + dev.addr + "/#token=" + readerSecret)
	b.see("#unfinished", "of ads")
	b.see("#who", "ads, read only")
	b.expect(`document.body.textContent.includes('of nobody')`, "false")
	b.click("#unfinished tbody a")
	b.see("#job", writer)
	b.expect(`document.getElementById('cancel').getAttribute('aria-disabled')`, "true")
	dev.asked().harrier(0, "token", "revoke", reader)
	b.see(".sign-in", "refused that token")

	b.typeIn("#token", writerSecret+keyEnter)
	b.see("#cancel:not([aria-disabled])", "Cancel job")
	b.click("#cancel")
	b.agree("of ads")
	b.see("#job", "Cancelled by")
}

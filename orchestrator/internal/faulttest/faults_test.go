package faulttest

import (
	"math/rand/v2"
	"time"
)

// A blow harms a machine, and returns what mends it.
type blow func(*fleet, *machine) (mend func())

func kill(f *fleet, m *machine) func() {
	m.kill()
	return func() {
		f.boot(m)
		if m.role.Is != "nats" { // one of those is healthy only once a quorum is back
			m.ready()
		}
	}
}

func freeze(_ *fleet, m *machine) func() {
	m.freeze()
	return m.thaw
}

// cut mends by letting the old bytes arrive, late.
func cut(_ *fleet, m *machine) func() {
	m.line.cut()
	return m.line.heal
}

// sever mends with new connections, and loses the old bytes.
func sever(_ *fleet, m *machine) func() {
	m.line.cut()
	return func() {
		m.line.reset()
		m.line.heal()
	}
}

// deafen drops all replies, so that the machine cannot tell which requests took effect.
func deafen(_ *fleet, m *machine) func() {
	m.line.drops.Store(new(isReply))
	return func() {
		m.line.drops.Store(nil)
		m.line.reset()
	}
}

// dropAcks loses JetStream's next few acknowledgements, on a connection that stays up.
func dropAcks(_ *fleet, m *machine) func() {
	enough := m.line.dropped.Load() + 2
	m.line.drops.Store(new(func(subject, body []byte) bool { return m.line.dropped.Load() < enough && isPublishAck(subject, body) }))
	return func() { m.line.drops.Store(nil) }
}

// supplant starts a second worker under a frozen one's name, as a supervisor
// might. The first then wakes up with claims that have gone to others.
func supplant(f *fleet, m *machine) func() {
	old := m.process
	old.freeze()
	m.role.Dir = f.t.TempDir()
	f.boot(m)
	m.ready()
	return func() {
		old.thaw()
		sleep(f.ctx, time.Second)
		old.kill()
	}
}

func skew(by time.Duration) blow {
	return func(_ *fleet, m *machine) func() {
		m.order(by.String())
		return func() { m.order("0s") }
	}
}

// A fault is a blow at the machines that aim picks.
type fault struct {
	name string
	blow blow
	aim  func(*fleet, leaders, *rand.Rand) []*machine
	hold time.Duration // at most; the least is half of it
}

func theLeader(_ *fleet, l leaders, _ *rand.Rand) []*machine  { return []*machine{l.node} }
func theStandby(_ *fleet, l leaders, _ *rand.Rand) []*machine { return []*machine{l.standby} }
func allNATS(f *fleet, _ leaders, _ *rand.Rand) []*machine    { return f.nats }

// oneNATS picks the server that leads the log two times in three.
func oneNATS(f *fleet, l leaders, rng *rand.Rand) []*machine {
	if i := rng.IntN(2 * len(f.nats)); i < len(f.nats) {
		return []*machine{f.nats[i]}
	}
	return []*machine{l.nats}
}

func oneOfEach(f *fleet, l leaders, rng *rand.Rand) []*machine {
	return append(oneNATS(f, l, rng), l.node)
}

// centralFaults come one at a time. Each is held until work has resumed in spite of it.
func centralFaults() []fault {
	const showing = 6 * time.Second // the loss of a NATS server may show only when the leader's seat lapses
	return []fault{
		{"kill the leader", kill, theLeader, time.Second},
		{"freeze the leader", freeze, theLeader, time.Second},
		{"kill a NATS server", kill, oneNATS, showing}, // last in the short run, which ends a lease after its last takeover
		{"drop the leader's acks", dropAcks, theLeader, time.Second},
		{"freeze a NATS server", freeze, oneNATS, showing},
		{"cut the leader off", cut, theLeader, time.Second},
		{"cut a NATS server from its peers", sever, oneNATS, showing},
		{"put the leader's clock back 1h", skew(-time.Hour), theLeader, time.Second},
		{"put the leader's clock on 20s", skew(20 * time.Second), theLeader, time.Second},
		{"kill the standby", kill, theStandby, time.Second},
		{"kill the leader and a NATS server", kill, oneOfEach, showing},
		{"kill and restart all NATS servers", kill, allNATS, 0},
	}
}

// workerFaults and clientFaults overlap the central ones, and each other.
func workerFaults() []fault {
	return []fault{
		{name: "kill a worker", blow: kill, hold: 2 * time.Second},
		{name: "supplant a frozen worker", blow: supplant, hold: 3 * time.Second},
		{name: "drop a worker's replies", blow: deafen, hold: time.Second},
		{name: "freeze a worker", blow: freeze, hold: 30 * time.Second}, // past its leases
		{name: "cut a worker off", blow: sever, hold: 4 * time.Second},
		{name: "drop a worker's acks", blow: dropAcks, hold: 2 * time.Second},
	}
}

func clientFaults() []fault {
	return []fault{
		{name: "drop a client's replies", blow: deafen, hold: time.Second},
		{name: "cut a client off", blow: sever, hold: 3 * time.Second},
		{name: "delay a client", blow: cut, hold: 3 * time.Second},
	}
}

package slot

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kraal/kraal/sandbox/internal/seccomp"
	"github.com/kraal/kraal/sandbox/internal/wire"
)

// hostFiles stand in for what the namespace tier makes for itself. The rest of
// /proc is shut, since it tells of other processes.
const hostFiles = `/etc/passwd /etc/group /etc/hosts /etc/nsswitch.conf
	/proc/cpuinfo /proc/meminfo /proc/stat /proc/uptime /proc/loadavg /sys/devices/system/cpu`

// landlock is the tier that needs no namespace. A Landlock domain cannot be
// left, so each run is started by a new thread, which then ends.
type landlock struct {
	limits
	abi    int
	shared []grant // what every run may reach
}

func newLandlock(setup wire.Setup) (jail, error) {
	abi, err := landlockABI()
	if err != nil {
		return nil, err
	}
	l := &landlock{limits: limits{setup}, abi: min(abi, cmp.Or(setup.MaxABI, abi))}
	if l.abi < abiTruncate {
		return nil, fmt.Errorf("the kernel has Landlock ABI %d, and %d is needed", l.abi, abiTruncate)
	}
	for _, path := range append(append(setup.View.Whole(), setup.Tools), strings.Fields(hostFiles)...) {
		if g, err := openGrant(path, readAccess); err == nil {
			l.shared = append(l.shared, g)
		}
	}
	for path := range strings.FieldsSeq(devices) {
		g, err := openGrant(path, readAccess|writeAccess)
		if err != nil {
			return nil, err
		}
		l.shared = append(l.shared, g)
	}
	return l, nil
}

func (l *landlock) start(r *run) (int, error) {
	if err := r.makePrivate(); err != nil {
		return 0, err
	}
	r.Folders = append(r.Folders, wire.Folder{Host: r.Private, Writable: true})
	// LibreOffice needs this folder, and its variable, if /etc/passwd lacks the
	// user. It stays in its usual place, where scripts put their macros. Git gives
	// up if it finds /etc/gitconfig and may not read it.
	config := filepath.Join(r.Private, "home", ".config")
	if err := os.Mkdir(config, 0o700); err != nil {
		return 0, err
	}
	r.Env = append([]string{"XDG_CONFIG_HOME=" + config, "GIT_CONFIG_NOSYSTEM=1"}, r.Env...)
	broker := &seccomp.Broker{Proxy: netip.MustParseAddrPort(proxyAddress), Scratch: r.Private}
	if r.Proxy {
		r.useProxy(proxyAddress)
		broker.Dial = r.dialProxy
	}
	rules, err := newRuleset(l.abi)
	if err != nil {
		return 0, err
	}
	defer wire.Close(int(rules))
	if err := rules.add(l.shared...); err != nil {
		return 0, err
	}
	for _, f := range r.Folders {
		if err := rules.addFolder(f); err != nil {
			return 0, err
		}
		if path, err := filepath.EvalSymlinks(f.Host); err == nil && f.Writable {
			broker.Writable = append(broker.Writable, path)
		}
	}

	// The kernel counts a user's threads together: those running now, and any
	// that other runs are yet to start.
	others := threadsOnHost() + 4*uint64(l.Processes)
	launcher := newThread()
	defer close(launcher)
	return l.bounded(r, others, func() error {
		return launcher.do(func() error {
			listener, err := l.confine(rules)
			if err != nil {
				return err
			}
			served := make(chan struct{})
			go func() {
				defer close(served)
				broker.Serve(listener)
			}()
			r.beforeReport = append(r.beforeReport, func() { <-served })
			r.pid, err = r.exec(nil)
			return err
		})
	})
}

func (*landlock) kill(r *run) { killDescendants(r.pid) }

// confine binds the calling thread, and returns the listener for its broker.
func (l *landlock) confine(rules ruleset) (listener int, err error) {
	if os.Geteuid() == wire.ScriptID && mayOverride() {
		err = limitCapabilities(unix.CAP_DAC_OVERRIDE)
	} else {
		err = passOn(nil)
	}
	if err != nil {
		return 0, err
	}
	if listener, err = seccomp.Landlock(l.abi >= abiScope); err != nil {
		return 0, err
	}
	if err := rules.enforce(); err != nil {
		wire.Close(listener)
		return 0, err
	}
	return listener, nil
}

func mayOverride() bool {
	set, err := unix.PrctlRetInt(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_IS_SET, unix.CAP_DAC_OVERRIDE, 0, 0)
	return err == nil && set == 1
}

func threadsOnHost() (total uint64) {
	text, _ := os.ReadFile("/proc/loadavg") // "0.20 0.18 0.12 1/80 11206"
	_, rest, _ := strings.Cut(string(text), "/")
	_, _ = fmt.Sscan(rest, &total)
	return total
}

// dialProxy makes a TCP connection over the host's loopback, and gives one end
// to the worker and the other to use. A socket pair would not do, since
// clients set TCP options.
func (r *run) dialProxy(use func(fd int) error) error {
	listener, err := listen("127.0.0.1:0")
	if err != nil {
		return err
	}
	defer listener.Close()
	near, err := net.DialTCP("tcp4", nil, net.TCPAddrFromAddrPort(netip.MustParseAddrPort(listener.Addr().String())))
	if err != nil {
		return err
	}
	defer near.Close()
	_ = listener.SetDeadline(time.Now().Add(10 * time.Second))
	far, err := listener.AcceptTCP()
	if err != nil {
		return err
	}
	if far.RemoteAddr().String() != near.LocalAddr().String() { // some other process got in first
		return errors.Join(unix.ECONNREFUSED, far.Close())
	}
	if err := r.handOver(far); err != nil {
		return err
	}
	return withFD(near, use)
}

package slot

import (
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/kraal/kraal/sandbox/internal/wire"
)

// The versions of Landlock that matter here. What others add, seccomp already
// denies on every kernel.
const (
	abiTruncate = 3 // the first that can stop a file being emptied
	abiScope    = 6 // the first that can stop signals
)

const (
	// handledAccess is every right of ABI 3. Those not granted are denied.
	handledAccess = unix.LANDLOCK_ACCESS_FS_TRUNCATE<<1 - 1

	readAccess  = unix.LANDLOCK_ACCESS_FS_EXECUTE | unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_READ_DIR
	writeAccess = handledAccess &^ (readAccess | unix.LANDLOCK_ACCESS_FS_MAKE_CHAR | unix.LANDLOCK_ACCESS_FS_MAKE_BLOCK)
	// fileAccess are the rights that can be granted on what is not a folder.
	fileAccess = unix.LANDLOCK_ACCESS_FS_EXECUTE | unix.LANDLOCK_ACCESS_FS_READ_FILE |
		unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_TRUNCATE
)

func landlockABI() (int, error) {
	abi, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		return 0, fmt.Errorf("the kernel offers no Landlock: %w", errno)
	}
	return int(abi), nil
}

// A grant is a set of rights on an open file, or on all below an open folder.
type grant unix.LandlockPathBeneathAttr

func openGrant(path string, access uint64) (grant, error) {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return grant{}, pathError("open", path, err)
	}
	var stat unix.Stat_t
	if unix.Fstat(fd, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		access &= fileAccess
	}
	return grant{Allowed_access: access, Parent_fd: int32(fd)}, nil
}

// ruleset is the descriptor of a Landlock domain in the making.
type ruleset int

func newRuleset(abi int) (ruleset, error) {
	attr := unix.LandlockRulesetAttr{Handled_access_fs: handledAccess}
	if abi >= abiScope {
		attr.Scoped = unix.LANDLOCK_SCOPE_SIGNAL
	}
	fd, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno != 0 {
		return 0, os.NewSyscallError("landlock_create_ruleset", errno)
	}
	return ruleset(fd), nil
}

func (r ruleset) add(grants ...grant) error {
	for _, g := range grants {
		_, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, uintptr(r), unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&g)), 0, 0, 0)
		if errno != 0 {
			return os.NewSyscallError("landlock_add_rule", errno)
		}
	}
	return nil
}

func (r ruleset) addFolder(f wire.Folder) error {
	access := uint64(readAccess)
	if f.Writable {
		access |= writeAccess
	}
	g, err := openGrant(f.Host, access)
	if err != nil {
		return err
	}
	defer wire.Close(int(g.Parent_fd))
	return r.add(g)
}

// enforce puts the calling thread, which must have no_new_privs, in the domain.
func (r ruleset) enforce() error {
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, uintptr(r), 0, 0); errno != 0 {
		return os.NewSyscallError("landlock_restrict_self", errno)
	}
	return nil
}

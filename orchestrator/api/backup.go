package api

import (
	"time"

	"github.com/kraal/kraal/events"
)

// The operations with which a client copies a live system. None adds to the log.
var (
	// BeginBackup pauses the freeing of blobs for BackupLease, and says what to copy.
	BeginBackup = Op[BackupID, BackupStart]{"backup.begin", Admins}
	// RenewBackup extends the pause. It is a conflict unless nothing can have been
	// freed since the backup began.
	RenewBackup = Op[BackupID, None]{"backup.renew", Admins}
	// EndBackup ends the pause.
	EndBackup = Op[BackupID, None]{"backup.end", Admins}
)

// BackupLease is how long a pause outlasts a backup that has died.
const BackupLease = 30 * time.Second

// The key-value buckets that a backup holds.
const (
	SecretsBucket = "KRAAL_SECRETS" // encrypted
	CursorsBucket = "KRAAL_CURSORS" // how far each channel has got
)

// BackupID is a random name that the client gives its backup.
type BackupID struct {
	ID string `json:"id"`
}

// BackupStart is the point at which a backup stands.
type BackupStart struct {
	Frames  uint64                       `json:"frames"`
	Seal    events.Seal                  `json:"seal"` // of those frames
	Key     string                       `json:"key"`  // the public one that checks it
	Buckets map[string]map[string][]byte `json:"buckets"`
}

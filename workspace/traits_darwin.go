package workspace

import "golang.org/x/sys/unix"

// inodeFlags returns what chflags sets.
func inodeFlags(_ int, st *unix.Stat_t) uint32 { return st.Flags }

// Package seccomp holds each tier's rules on system calls, and answers those
// calls that the Landlock tier cannot judge by their arguments alone.
//
// A filter binds one thread and its children, for good. The caller must have
// locked its goroutine to the thread, and must never unlock it.
package seccomp

package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
)

// findPostgres returns the folder of initdb and postgres. Debian keeps it off PATH.
func findPostgres() (string, error) {
	debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	slices.Reverse(debian)
	for _, name := range append([]string{"initdb"}, debian...) {
		if path, err := exec.LookPath(name); err == nil {
			path, err = filepath.EvalSymlinks(path)
			return filepath.Dir(path), err
		}
	}
	return "", errors.New("initdb is neither on PATH nor under /usr/lib/postgresql; install the package postgresql (postgresql-server on Fedora)")
}

// startPostgres starts a new, durable database on loopback, and returns a pool for it.
func startPostgres(ctx context.Context, t *trial) (*pgxpool.Pool, error) {
	const nobody = 65534
	var as *syscall.Credential
	uid, gid := os.Getuid(), os.Getgid()
	if uid == 0 { // PostgreSQL refuses to run as root
		uid, gid, as = nobody, nobody, &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	home, password := filepath.Join(t.dir, "postgres"), rand.Text()
	if err := errors.Join(os.Mkdir(home, 0o700), os.WriteFile(filepath.Join(home, "password"), []byte(password), 0o644), os.Chown(home, uid, gid)); err != nil {
		return nil, err
	}
	initdb := exec.Command(filepath.Join(t.Postgres, "initdb"), "-D", "data", "-U", "bench", "-A", "scram-sha-256", "--pwfile", "password", "-E", "UTF8", "--no-locale")
	initdb.Dir, initdb.SysProcAttr = home, &syscall.SysProcAttr{Credential: as}
	if out, err := initdb.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("initdb, as user %d in %s: %w\n%s", uid, home, err, out)
	}

	free, err := freeAddresses(1)
	if err != nil {
		return nil, err
	}
	host, port, _ := net.SplitHostPort(free[0])
	server := exec.Command(filepath.Join(t.Postgres, "postgres"), "-D", "data", "-h", host, "-p", port, "-k", "",
		"--fsync=on", "--synchronous_commit=on", "--shared_buffers=256MB", "--log_min_messages=panic")
	server.Dir = home
	if _, err := t.serve(server, as); err != nil {
		return nil, err
	}
	pool, err := pgxpool.New(ctx, fmt.Sprintf("postgres://bench:%s@%s/postgres?sslmode=disable&pool_max_conns=32", password, free[0]))
	if err != nil {
		return nil, err
	}
	t.onStop(func() error { pool.Close(); return nil })
	return pool, eventually(ctx, 30*time.Second, func() error { return pool.Ping(ctx) })
}

// Package faulttest holds the tests that break a running Kraal. Every NATS
// server, node and worker is a real process on loopback, a copy of the test
// binary, and all that they say to each other passes through proxies.
//
// TestFaults keeps jobs flowing while it kills and freezes those processes, cuts
// their lines, drops their acknowledgements and skews clocks. It then checks,
// with none of Kraal's own rules, that
//
//   - every acknowledged job was created once, ended once and has its files;
//   - no agent or concurrency key had more jobs running than its limit;
//   - every recorded write came from the claim that was in force;
//   - what clients were told about each job is linearizable;
//
// and that `kraal audit verify --content` passes against each node.
//
// A seed fixes the jobs and the faults, though not their timing. The default run
// is short. The long one reports how soon work resumed after each kind of fault:
//
//	go test ./orchestrator/internal/faulttest -run 'TestFaults$' -v -timeout 1h -faults 500 -jobs 100000
//
// A killed process loses nothing that it has written, synced or not. So other
// tests here watch the system calls, to see each sync precede its acknowledgement.
package faulttest

package embedded

import "github.com/kraal/kraal/internal/problem"

// Stuck gives the name of each stream that has met a full disk. From then on
// JetStream neither stores nor answers what is sent to it, until Reopen.
func (s *Server) Stuck() <-chan string { return s.log.stuck }

// Reopen reads the streams from disk again. Clients stay connected.
func (s *Server) Reopen() error {
	if err := s.nats.ShutdownJetStream(); err != nil {
		return err
	}
	return s.nats.EnableJetStream(new(s.storage))
}

// noteStuck looks for the one line by which the server tells of such a stream.
func (l *logger) noteStuck(format string, v []any) {
	if format != "JetStream stream '%s > %s' critical write error: %v" {
		return
	}
	name, _ := v[1].(string)
	if err, _ := v[2].(error); problem.Is(err, problem.Full) {
		select {
		case l.stuck <- name:
		default: // there are more places than streams
		}
	}
}

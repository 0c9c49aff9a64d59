package node

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kraal/kraal/events/stream"
	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/internal/leader"
	"github.com/kraal/kraal/orchestrator/internal/projection"
)

var errPassive = problem.New(problem.Unavailable, "the server was started for an audit, and only reads").
	WithHint("`kraal serve`, or any command but `kraal audit`, replaces it")

// errYield ends a spell for the sake of a standby that can do better.
var errYield = fmt.Errorf("yielding: %w", leader.ErrStandby)

func (n *Node) startLeader(ctx context.Context) (err error) {
	schema := api.NewSchema()
	log := stream.NewLog(n.js, schema)
	if n.projection, err = projection.Open(ctx, log, n.dir.Index(), n.config.Logger); err != nil {
		return err
	}
	n.onClose(n.projection.Close)
	n.background(func(ctx context.Context) error { n.projection.Run(ctx); return nil })
	n.leader = leader.New(leader.Config{
		Log: log, Schema: schema, Projection: n.projection, Rules: n.config.Settings.rules(), Clock: n.config.Clock,
		Revoked: func(worker string, claim api.ClaimID) {
			if data, err := json.Marshal(claim); err == nil {
				_ = n.conn.Publish(api.RevokedSubject(worker), data) // or it learns at its next renewal
			}
		},
	})
	switch {
	case n.config.Passive:
		n.background(func(ctx context.Context) error { return n.leader.Refuse(ctx, errPassive) })
	case n.clustered():
		n.seat = leader.NewSeat(stream.NewBucket(n.js, "KRAAL_LEADER"), func() {
			_ = n.conn.ForceReconnect() // it fails only if the connection is closed
		})
		n.background(n.takeTurns)
	default:
		ready, done := context.WithCancel(ctx)
		defer done()
		n.background(func(ctx context.Context) error {
			return n.leader.Run(ctx, func() { n.office.open(ctx); done() })
		})
		select {
		case <-ready.Done():
		case <-n.stopping.Done():
			return context.Cause(n.stopping)
		}
	}
	return ctx.Err()
}

// takeTurns stands by until the seat is free, leads until it is lost, and so on.
func (n *Node) takeTurns(ctx context.Context) error {
	defer n.seat.Leave(context.WithoutCancel(ctx))
	for ctx.Err() == nil {
		err := n.standBy(ctx)
		if err == nil {
			err = n.lead(ctx)
		}
		if errors.Is(err, errYield) {
			n.config.Logger.Warn("standing by", "because", "this node's disk is full, and a standby's is not")
			n.seat.Leave(ctx)
			time.Sleep(time.Second) // or it would be the first to take the seat
		} else if problem.Is(err, problem.Unavailable) || problem.Is(err, problem.Full) {
			n.config.Logger.Warn("standing by", "because", err)
			time.Sleep(100 * time.Millisecond)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// standBy follows the log until this node holds the seat.
func (n *Node) standBy(ctx context.Context) error {
	seated := errors.New("seated")
	all, ctx := errgroup.WithContext(ctx)
	all.Go(func() error { return n.projection.Follow(ctx) })
	all.Go(func() error { return n.leader.Refuse(ctx, leader.ErrStandby) })
	all.Go(func() error {
		if err := n.seat.Take(ctx); err != nil {
			return err
		}
		return seated
	})
	if err := all.Wait(); !errors.Is(err, seated) {
		return err
	}
	return nil
}

func (n *Node) lead(ctx context.Context) error {
	var keeper sync.WaitGroup
	defer keeper.Wait()
	ctx, end := context.WithCancelCause(ctx)
	defer end(leader.ErrStandby)
	keeper.Go(func() {
		n.seat.Keep(ctx)
		end(leader.ErrStandby)
	})
	keeper.Go(func() {
		for ticks := time.Tick(time.Second); ctx.Err() == nil; {
			select {
			case <-ctx.Done():
			case <-ticks:
				if n.shouldYield(ctx) {
					end(errYield)
				}
			}
		}
	})
	err := n.leader.Run(ctx, func() {
		n.config.Logger.Info("leading", "epoch", n.projection.Head().Epoch)
		n.office.open(ctx)
	})
	if cause := context.Cause(ctx); errors.Is(cause, errYield) {
		return errYield
	} else if errors.Is(cause, leader.ErrStandby) {
		return problem.New(problem.Unavailable, "the leader's seat could not be renewed in time")
	}
	return err
}

// leading reports whether the projection has all that was ever acknowledged.
func (n *Node) leading() bool {
	if !n.clustered() {
		return true
	}
	spell, _ := n.office.current()
	return spell != nil && n.seat.Held()
}

// whileLeading runs a duty that only one node may carry out, in the background.
func (n *Node) whileLeading(duty func(context.Context) error) {
	n.background(func(ctx context.Context) error { return n.office.each(ctx, duty) })
}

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

// Why a spell as the leader may end, beside the leader's own failures.
var (
	errUnseated = fmt.Errorf("%w: this node's seat could not be renewed in time", leader.ErrStandby)
	errYield    = fmt.Errorf("%w: this node's disk is full, and a standby's is not", leader.ErrStandby)
)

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
		if !passing(err) {
			return err
		}
		n.config.Logger.Warn("standing by", "because", err)
		if errors.Is(err, errYield) {
			n.seat.Leave(ctx)
			time.Sleep(time.Second) // or it would be the first to take the seat
		}
		time.Sleep(retryPause)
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

// lead returns the cause of its spell's end, which is never nil.
func (n *Node) lead(ctx context.Context) error {
	var keepers sync.WaitGroup
	defer keepers.Wait()
	spell, end := context.WithCancelCause(ctx)
	defer end(nil) // or a panic would wait for the keepers, who would renew the seat for ever
	keepers.Go(func() {
		n.seat.Keep(spell)
		end(errUnseated)
	})
	keepers.Go(func() {
		for pause(spell, time.Second) {
			if n.shouldYield(spell) {
				end(errYield)
			}
		}
	})
	end(n.leader.Run(spell, func() {
		n.config.Logger.Info("leading", "epoch", n.projection.Head().Epoch)
		n.office.open(spell)
	}))
	return context.Cause(spell)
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

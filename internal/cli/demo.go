package cli

import (
	"cmp"
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"trestle/internal/demo"
	"trestle/internal/ops"
)

type demoCommand struct {
	Once bool `help:"Print the rows that arrive, and end."`
	listenFlags
}

func (c *demoCommand) Run(s *session) (err error) {
	ctx, stop := s.untilSignal()
	defer stop()
	d, err := demo.Start(ctx, s.registry)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.Close()) }()
	site, err := ops.Open(ctx, d.Dir, s.options())
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, site.Close()) }()

	s.say("A provider has put six claims on an FTP server. Two are wrong on purpose, and will be suspended.\n")
	if c.Once {
		_, err := site.RunOnce(ctx)
		return cmp.Or(err, s.printClaims(ctx, d))
	}
	s.say("Add your own:  curl -T FILE %s\nLook around:   trestle -C %s messages\nCtrl-C stops the demo and removes its folder.\n", d.URL, d.Dir)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return site.Serve(ctx, c.listeners()) })
	group.Go(func() error {
		for tick := time.Tick(250 * time.Millisecond); ctx.Err() == nil; <-tick {
			if err := s.printClaims(context.WithoutCancel(ctx), d); err != nil {
				return err
			}
		}
		return nil
	})
	return group.Wait()
}

func (s *session) printClaims(ctx context.Context, d *demo.Demo) error {
	claims, err := d.Arrived(ctx)
	if len(claims) == 0 {
		return err
	}
	if s.json {
		for _, claim := range claims {
			err = cmp.Or(err, s.emit(claim))
		}
		return cmp.Or(err, s.out.Flush())
	}
	s.say("\nNew in the warehouse's table:")
	t := s.table("CLAIM", "MEMBER", "DESCRIPTION", "DATE", "AMOUNT")
	for _, c := range claims {
		t.row(c.ID, c.Member, c.Description, c.Date, c.Amount)
	}
	return cmp.Or(t.end(), s.out.Flush())
}

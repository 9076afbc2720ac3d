package main

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/etl-run/etl/parser"
	"github.com/etl-run/etl/scheduler/ui"
	"github.com/etl-run/etl/transformers"
)

// pageFlags say where the page is served.
type pageFlags struct {
	address string
	hosts   []string
}

func (f *pageFlags) registerHosts(set *pflag.FlagSet) {
	set.StringArrayVar(&f.hosts, "host", nil, "also serve the page under this host `name`")
}

func uiCommand(out *console) *cobra.Command {
	var project projectFlags
	var page pageFlags
	var now string
	command := &cobra.Command{
		Use:   "ui [DIR]",
		Short: "Serve a read-only page of jobs, runs and lineage",
		Example: `  etl ui
  etl ui jobs/ --env prod --listen 127.0.0.1:8000`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, paths []string) error {
			clock := time.Now
			if now != "" {
				at, err := parser.ParseTime(now, time.UTC)
				if err != nil {
					return fmt.Errorf("--now: %w", err)
				}
				clock = func() time.Time { return at }
			}
			stop, err := page.serve(out.log, &project, append(paths, ".")[:1], clock)
			if err == nil {
				<-command.Context().Done()
				stop()
			}
			return err
		},
	}
	command.Flags().StringVar(&page.address, "listen", "127.0.0.1:8417", "the `address` to serve at")
	command.Flags().StringVar(&now, "now", "", "take this `time` as the present")
	page.registerHosts(command.Flags())
	project.register(command.Flags())
	return command
}

// serve shows the project of the first path.
func (f *pageFlags) serve(log *slog.Logger, flags *projectFlags, paths []string, now func() time.Time) (stop func(), err error) {
	project, err := flags.open(paths[0])
	if err != nil {
		return nil, err
	}
	server := &ui.Server{Project: project, Paths: paths, Connectors: transformers.Connectors, Env: flags.env, Hosts: f.hosts, Now: now}
	if err := server.Load(); err != nil {
		return nil, err
	}
	address, stop, err := listen(log, f.address, server.Handler())
	if err != nil {
		return nil, err
	}
	log.Info("serving the page", "url", "http://"+address.String()+"/")
	if !address.IP.IsLoopback() {
		log.Warn("the page has no login, and other machines can reach it")
	}
	return stop, nil
}

// listen serves handler in the background.
func listen(log *slog.Logger, address string, handler http.Handler) (_ *net.TCPAddr, stop func(), err error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, nil, fmt.Errorf("%w; give another address, such as 127.0.0.1:8000", err)
	}
	const patience = 30 * time.Second
	server := &http.Server{Handler: handler, ReadTimeout: patience, WriteTimeout: patience, IdleTimeout: 2 * time.Minute}
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.Error("stopped serving", "error", err)
		}
	}()
	return listener.Addr().(*net.TCPAddr), func() { _ = server.Close() }, nil
}

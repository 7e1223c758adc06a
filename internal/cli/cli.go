// Package cli is the trestle command. Data goes to standard output, and everything else to standard error.
package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/alecthomas/kong"

	"trestle/internal/app"
	"trestle/internal/ops"
)

// The exit codes.
const (
	exitDone = iota
	exitFailed
	exitUsage
	exitNeedsPerson
)

// errNeedsPerson ends a command that did its work and has said what is left to do.
var errNeedsPerson = errors.New("something needs a person")

// usageError is a mistake in the command line that its parser cannot see.
type usageError struct{ error }

type commands struct {
	Dir  string `short:"C" name:"dir" placeholder:"DIR" help:"Act as if started in this folder."`
	JSON bool   `name:"json" help:"Print data as one JSON object a line."`

	Demo      demoCommand      `cmd:"" group:"Applications" help:"Run the claims bridge on an embedded FTP server and SQLite."`
	Init      initCommand      `cmd:"" group:"Applications" help:"Start an application in this folder."`
	Import    importCommand    `cmd:"" group:"Applications" help:"Make an application of BizTalk projects, Data Factory pipelines and Logic Apps."`
	Reference referenceCommand `cmd:"" group:"Applications" help:"Write the reference pages, and a JSON Schema of trestle.yaml for editors."`
	Check     checkCommand     `cmd:"" group:"Applications" help:"Check the application without connecting or needing secrets."`
	Run       runCommand       `cmd:"" group:"Applications" help:"Run the application."`
	Relay     relayCommand     `cmd:"" group:"Applications" help:"Run the agent that lets a server reach addresses in this network."`
	Token     tokenCommand     `cmd:"" group:"Applications" help:"Print the generated token of a port's http location."`

	Validate validateCommand `cmd:"" group:"Files" help:"Check XML against an XSD, or JSON against a JSON Schema."`
	Map      mapCommand      `cmd:"" group:"Files" help:"Run a map on XML files."`
	Infer    inferCommand    `cmd:"" group:"Files" help:"Write a schema from a sample of flat text, XML or JSON."`
	Parse    parseCommand    `cmd:"" group:"Files" help:"Turn flat text or an envelope into XML messages."`
	Format   formatCommand   `cmd:"" group:"Files" help:"Turn XML into flat text."`

	Status    statusCommand    `cmd:"" group:"Messages" help:"Show each port with its backlog and health."`
	Messages  messagesCommand  `cmd:"" group:"Messages" help:"Find messages, newest first."`
	Show      showCommand      `cmd:"" group:"Messages" help:"Show a message with its trail."`
	Resume    resumeCommand    `cmd:"" group:"Messages" help:"Try suspended messages again, with the application as it is now."`
	Start     startCommand     `cmd:"" group:"Messages" help:"Start an instance of a workflow, and print its id."`
	Queue     queueCommand     `cmd:"" group:"Messages" help:"Send to, look into and receive from a built-in queue."`
	Terminate terminateCommand `cmd:"" group:"Messages" help:"Give up suspended messages, or a workflow instance that waits."`
}

// session is what a command works with.
type session struct {
	ctx      context.Context
	in       io.Reader
	out      *bufio.Writer
	err      io.Writer
	json     bool
	registry app.Registry
}

// Main runs a command line and returns its exit code.
func Main(ctx context.Context, registry app.Registry, args []string) int {
	var line commands
	parser := kong.Must(&line, kong.Name("trestle"), kong.Vars{"templates": strings.Join(ops.Templates(), ", ")},
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}),
		kong.Description("Trestle moves records between files, databases and queues, and loses and repeats none."))
	if len(args) == 0 {
		args = []string{"--help"}
	}
	command, err := parser.Parse(args)
	if err != nil {
		return report(usageError{err})
	}
	if line.Dir != "" {
		if err := os.Chdir(line.Dir); err != nil {
			return report(err)
		}
	}
	s := &session{ctx: ctx, in: os.Stdin, out: bufio.NewWriterSize(os.Stdout, 64<<10), err: os.Stderr, json: line.JSON, registry: registry}
	err = command.Run(s)
	if unwritten := s.out.Flush(); unwritten != nil {
		err = unwritten
	}
	return report(err)
}

func report(err error) int {
	switch _, usage := errors.AsType[usageError](err); {
	case err == nil:
		return exitDone
	case errors.Is(err, errNeedsPerson):
		return exitNeedsPerson
	case usage:
		fmt.Fprintf(os.Stderr, "trestle: %v\nSee `trestle --help`.\n", err)
		return exitUsage
	}
	fmt.Fprintln(os.Stderr, "trestle:", printable(err.Error()))
	return exitFailed
}

// emit prints a value as a line of JSON.
func (s *session) emit(value any) error {
	encoder := json.NewEncoder(s.out)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// say tells the user something that is not data.
func (s *session) say(format string, args ...any) {
	_ = s.out.Flush() // Main reports it; flushing keeps the two streams in order on a terminal
	fmt.Fprintln(s.err, printable(fmt.Sprintf(format, args...)))
}

func (s *session) options() app.Options {
	return app.Options{Registry: s.registry, Log: newLogger(s.err, s.json)}
}

// onSite runs an operation on the store of the current folder.
func (s *session) onSite(operation func(*ops.Site) error) error {
	site, err := ops.Open(s.ctx, ".", s.options())
	if err != nil {
		return err
	}
	err = operation(site)
	if unclosed := site.Close(); err == nil {
		return unclosed
	}
	return err
}

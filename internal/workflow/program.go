// Package workflow is the durable runtime: a small instruction set that front ends compile to, and instances that
// run it. It changes nothing itself. Running an instance gives Effects, which the engine commits together with its state.
package workflow

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"trestle/internal/expr"
	"trestle/internal/message"
	"trestle/internal/setting"
)

// Program is one compiled workflow.
type Program struct {
	Name       string
	Filter     *expr.Filter // of the messages that start it, or nil
	Parameters []Parameter
	Steps      []Step
	// Receives are the kinds of message that its instances wait for.
	Receives []*expr.Filter
	// Correlations are the sets of properties by which such a message finds its instance, each sorted.
	Correlations [][]string
	// Concurrency is the most jobs that all its instances have under way at once.
	Concurrency int
}

// Step is an instruction with what people are told about it.
type Step struct {
	Instruction
	Label string // in the history; a step without one is left out unless it fails
	Place setting.Place
}

// Instruction is one of the types below.
type Instruction interface {
	// execute moves the thread on, or leaves it waiting and is called again later.
	execute(t *Thread) error
}

type (
	// Do changes variables or the message, or sends one. It touches nothing outside the store, so it happens exactly once.
	Do func(t *Thread) error

	// Perform prepares work outside the store. The instance is stored before the job runs and again with its result,
	// so only a job that was under way at a kill is repeated.
	Perform func(t *Thread) (Job, error)

	// Jump goes on at Target, unless there is a test and it holds.
	Jump struct {
		Unless func(t *Thread) (bool, error)
		Target int
		// Limit is how often a jump backwards may be taken between two waits.
		Limit int
	}

	// Fork runs a thread for each of Branches, or one for each item at the only branch, and goes on at Join when all have ended.
	Fork struct {
		Branches    []int
		Items       func(t *Thread) ([]any, error)
		Item, Index string // the variables that such a thread gets
		Concurrency int
		Join        int
	}

	// Await waits for the first of several events.
	Await struct{ Cases []Case }

	// Try opens a scope. A failure inside it goes on at Handler, which begins with Compensate; with none, it passes outwards.
	Try struct{ Handler int }

	// Commit closes a scope. Should a scope around it fail, a thread is run at Compensation, or else those of the scopes within it.
	Commit struct {
		Compensation int
		// Keeps are the variables that the compensation sees as they are now, whatever happens to them later.
		Keeps []string
	}

	// Compensate undoes the scopes that had closed inside the one that failed, last first.
	Compensate struct{}

	// End ends the thread, or with All the instance.
	End struct{ All bool }
)

// Job is work outside the store, which must be safe to repeat. It runs on a goroutine of its own, and must not touch the thread.
// The function that it returns gives the thread its result. After an error that waits, the job is tried again later.
type Job func(ctx context.Context) (func(*Thread) error, error)

// Case is one event of an Await: a message, an answer or a time.
type Case struct {
	Target int
	// Receive is one more than an index of Program.Receives. With Key it takes only a message with that correlation key.
	Receive int
	Key     func(t *Thread) (string, error)
	// Answer is the reply to the thread's last Request. A failed one fails the thread at Resend.
	Answer bool
	Resend int
	// Until is a time. With Timeout, reaching it fails the step.
	Until   func(t *Thread) (time.Time, error)
	Timeout bool
}

// Parameter is a value that an instance is started with.
type Parameter struct {
	Name    string
	Default any // nil if it must be given
}

// Arguments checks the values given for the parameters, and adds the defaults. Text takes the type of its parameter's default.
func (p *Program) Arguments(given map[string]any) (map[string]any, error) {
	var names []string
	arguments := make(map[string]any, len(p.Parameters))
	for _, parameter := range p.Parameters {
		names = append(names, parameter.Name)
	}
	for name := range given {
		if !slices.Contains(names, name) {
			return nil, fmt.Errorf("%s has no parameter %q%s", p.Name, name, setting.Suggest(name, names))
		}
	}
	for _, parameter := range p.Parameters {
		value, ok := given[parameter.Name]
		text, isText := value.(string)
		_, wantsText := parameter.Default.(string)
		switch {
		case !ok && parameter.Default == nil:
			return nil, fmt.Errorf("%s needs the parameter %s", p.Name, parameter.Name)
		case !ok:
			value = parameter.Default
		case isText && !wantsText && parameter.Default != nil:
			var err error
			if value, err = message.ParseJSON([]byte(text)); err != nil || kindOf(value) != kindOf(parameter.Default) {
				return nil, fmt.Errorf("the parameter %s takes %s, not %q", parameter.Name, kindOf(parameter.Default), text)
			}
		}
		arguments[parameter.Name] = value
	}
	return arguments, nil
}

func kindOf(value any) string {
	switch value.(type) {
	case string, nil:
		return "text"
	case bool:
		return "true or false"
	case []any:
		return "a JSON list"
	case map[string]any:
		return "a JSON object"
	}
	return "a number"
}

// Key spells the values of a correlation set. Numbers that are equal, and text that spells them so, give one key.
func Key(names []string, value func(name string) (message.Value, bool)) (string, bool) {
	var key strings.Builder
	for _, name := range names {
		v, ok := value(name)
		if !ok {
			return "", false
		}
		key.WriteString(name + "=" + strconv.Quote(v.Canonical().Text) + " ")
	}
	return strings.TrimSuffix(key.String(), " "), true
}

package dev

import (
	"context"
	"fmt"
	"strings"

	"github.com/wadi-streams/wadi/internal/convert"
)

func (s *session) greet(ctx context.Context, url string) error {
	topics, err := s.topics(ctx)
	if err != nil {
		return err
	}
	app := s.latest.app()
	text := fmt.Sprintf("app      %s (`wadi status` in another terminal shows its tasks)\npage     %s\nbrokers  %s\n%s", app.ID, url, strings.Join(s.runner.Brokers(), ","), topics)
	if s.input.kind == terminal && !s.input.onlyJSON {
		text += fmt.Sprintf("Type %s and Enter to send a record. Saving a file rebuilds the app. Ctrl-C stops.", syntaxOf(app).form())
	}
	s.console.say("%s", strings.TrimSpace(text))
	return nil
}

// topics lists the app's inputs and outputs, a line each.
func (s *session) topics(ctx context.Context) (text string, err error) {
	app := s.latest.app()
	for i, role := range []string{"input", "output"} {
		listed := [][]convert.Topic{app.Inputs, app.Outputs}[i]
		topics, _, err := partitionsOf(ctx, s.client, listed)
		if err != nil {
			return "", err
		}
		for _, topic := range listed {
			text += fmt.Sprintf("%-8s %s (partitions: %d)\n", role, topic.Name, len(topics[topic.Name].Leaders))
		}
	}
	return text, nil
}

package connect

import (
	"context"
	"fmt"
)

// Setting is one option of a session.
type Setting struct {
	Key   string `json:"key"`
	Value string `json:"value"`
	// OnlyTunes says that the rows are the same without it, so a server may refuse it.
	OnlyTunes bool `json:"-"`
}

// configure sets everything in one request. A server stops at the first setting that it refuses, so the rest then go one by one.
func (s *Session) configure(ctx context.Context, settings []Setting) error {
	err := s.set(ctx, settings...)
	if !isRefusal(err) {
		return err
	}
	for _, setting := range settings {
		switch err := s.set(ctx, setting); {
		case !isRefusal(err) && err != nil:
			return err
		case err != nil && !setting.OnlyTunes && !s.has(ctx, setting):
			return fmt.Errorf("the server refuses %s = %s, without which results could differ: %w", setting.Key, setting.Value, err)
		}
	}
	return nil
}

func (s *Session) set(ctx context.Context, settings ...Setting) error {
	_, err := s.call(ctx, "Config", object{"operation": object{"set": object{"pairs": settings}}})
	return err
}

// has reports whether a setting that cannot be changed has the right value already.
func (s *Session) has(ctx context.Context, setting Setting) bool {
	response, err := s.call(ctx, "Config", object{"operation": object{"get": object{"keys": []string{setting.Key}}}})
	if err != nil {
		return false
	}
	pairs := field(response, "pairs").List()
	return pairs.Len() == 1 && field(pairs.Get(0).Message(), "value").String() == setting.Value
}
